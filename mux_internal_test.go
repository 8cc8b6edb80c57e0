package jobkit

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A handler that outlives Run still reads the jobs that its scheduler was given, with no lock.
func TestHandleLeavesTheJobsOfAnEarlierSchedulerAlone(t *testing.T) {
	mux, succeed := NewMux(), func(context.Context, *Task) error { return nil }
	mux.Handle("early", succeed)
	jobs, thaw := mux.freeze()
	thaw()
	mux.Handle("late", succeed)
	assert.Len(t, jobs, 1)
	assert.Len(t, mux.jobs, 2)
}
