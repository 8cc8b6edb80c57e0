package wheel_test

import (
	"fmt"
	"time"

	"github.com/x/jobkit/wheel"
)

func Example() {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	w := wheel.New[string](start)
	w.Add(start.Add(time.Hour), "report")
	w.Add(start.Add(250*time.Millisecond), "poll")
	w.Add(start.Add(-time.Minute), "overdue")

	now := start.Add(time.Second)
	for job, ok := w.Pop(now); ok; job, ok = w.Pop(now) {
		fmt.Println("run", job)
	}
	if next, ok := w.Next(); ok {
		fmt.Println("sleep", next.Sub(now))
	}
	// Output:
	// run overdue
	// run poll
	// sleep 59m59s
}
