package registry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/x/jobkit/registry"
)

// slowRegistry takes a while over each beat, and fails the first few.
type slowRegistry struct {
	registry.Registry
	latency  time.Duration
	failures int
}

func (r *slowRegistry) Beat(ctx context.Context, e registry.Entry) error {
	time.Sleep(r.latency)
	if r.failures--; r.failures >= 0 {
		return errors.New("down")
	}
	return r.Registry.Beat(ctx, e)
}

func TestHeartbeat(t *testing.T) {
	for name, c := range map[string]struct {
		latency, changeAt time.Duration
		failures          int
		want              []string
	}{
		"on time":                     {want: []string{"0s <nil>", "1s <nil>", "2s <nil>", "3s <nil>"}},
		"latency does not add up":     {latency: 200 * time.Millisecond, want: []string{"0s <nil>", "1s <nil>", "2s <nil>", "3s <nil>"}},
		"no report once it has ended": {latency: 1500 * time.Millisecond, want: []string{"0s <nil>", "1.5s <nil>"}},
		"sooner after a failure":      {failures: 2, want: []string{"0s down", "250ms down", "500ms <nil>", "1.5s <nil>", "2.5s <nil>"}},
		"at once on a change":         {changeAt: 1300 * time.Millisecond, want: []string{"0s <nil>", "1s <nil>", "1.3s <nil>", "2.3s <nil>", "3.3s <nil>"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 3400*time.Millisecond)
				defer cancel()
				r, began := &slowRegistry{registry.Memory(), c.latency, c.failures}, time.Now()
				changed := make(chan struct{})
				if c.changeAt > 0 {
					time.AfterFunc(c.changeAt, func() { changed <- struct{}{} })
				}
				var reports []string
				var stored registry.Entry
				entryAt := func(at time.Time) registry.Entry {
					return registry.Entry{ID: "a", Every: time.Second, TTL: time.Minute, Info: at.String()}
				}
				registry.Heartbeat(ctx, r, func() registry.Entry { return entryAt(time.Now()) }, changed, func(sent time.Time, err error) {
					reports, stored = append(reports, fmt.Sprint(sent.Sub(began), " ", err)), entryAt(sent)
				})
				assert.Equal(t, c.want, reports)
				expect(t, r, stored)
			})
		})
	}
}

func TestHeartbeatNeedsAnInterval(t *testing.T) {
	assert.PanicsWithValue(t, "registry: Entry.Every must be positive", func() {
		registry.Heartbeat(t.Context(), registry.Memory(), func() registry.Entry { return registry.Entry{ID: "a"} }, nil, nil)
	})
}
