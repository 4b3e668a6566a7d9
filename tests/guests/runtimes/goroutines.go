// Goroutines with growing stacks, channels, a collection, a recovered fault, and a loop that only a signal preempts.
package main

import (
	"fmt"
	"runtime"
	"time"
)

//go:noinline
func depth(left int) int {
	if left == 0 {
		return 0
	}
	return depth(left-1) + 1
}

//go:noinline
func work(results chan<- int, size int) { results <- depth(size) }

func main() {
	go func() {
		for {
		}
	}()
	results := make(chan int)
	for i := 0; i < 100; i++ {
		go work(results, i*50)
	}
	sum := 0
	for i := 0; i < 100; i++ {
		sum += <-results
	}
	runtime.GC()
	time.Sleep(time.Millisecond)
	defer func() { fmt.Println(sum, recover() != nil) }()
	var nowhere *int
	sum += *nowhere
}
