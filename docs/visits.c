/* The tutorial's slow program: counts the distinct visitors in a made-up log. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 65536, VISITS = 1000000, PEOPLE = 20000 };

struct visitor {
    struct visitor *next;
    char name[16];
};

static struct visitor *table[BUCKETS];

static unsigned hash(const char *name)
{
    unsigned sum = 0;
    for (; *name != '\0'; name++)
        sum = sum + *name;
    return sum % BUCKETS;
}

static int remember(const char *name)
{
    struct visitor **link = &table[hash(name)];
    while (*link != NULL && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    if (*link != NULL)
        return 0;

    *link = calloc(1, sizeof **link);
    if (*link == NULL)
        abort();
    strcpy((*link)->name, name);
    return 1;
}

int main(void)
{
    int distinct = 0;
    for (int i = 0; i < VISITS; i++) {
        char name[16];
        snprintf(name, sizeof name, "user%ld", random() % PEOPLE);
        distinct += remember(name);
    }
    printf("%d visitors\n", distinct);
    return 0;
}
