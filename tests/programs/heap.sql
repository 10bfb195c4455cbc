create table words(id integer primary key, word text);
with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < 100000)
insert into words select n, printf('%0100d', n * 7919 % 100003) from numbers;
create index by_word on words(word);
select count(distinct substr(word, 97)) from words;
