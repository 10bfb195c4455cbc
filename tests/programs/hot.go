// Spends its time in main -> outer -> hot, of which the last keeps no frame.
package main

import "time"

type counter struct{ value uint64 }

//go:noinline
func (c *counter) hot() {
	for i := uint64(0); i < 200000; i++ {
		c.value = c.value*c.value + i // SQUARES
	}
}

//go:noinline
func outer() {
	var c counter
	for left := 200 * time.Millisecond; left > 0; {
		start := time.Now()
		c.hot()
		turn := time.Since(start)
		if turn > 2*time.Millisecond { // it waited for a CPU
			turn = 2 * time.Millisecond
		}
		left -= turn
	}
}

func main() {
	outer()
}
