package pool_test

import (
	"fmt"

	"github.com/x/jobkit/pool"
)

func Example() {
	p := pool.New(2)
	finish := make(chan struct{})
	for task := range 3 {
		fmt.Println("task", task, "started:", p.TryGo(func() { <-finish }))
	}
	close(finish)
	p.Wait()
	// Output:
	// task 0 started: true
	// task 1 started: true
	// task 2 started: false
}
