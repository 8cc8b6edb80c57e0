package redistest

import (
	"io"
	"testing"
	"time"
)

const (
	// patience bounds every wait. It is reached only when something is broken.
	patience     = time.Minute
	pollInterval = 10 * time.Millisecond
)

func must(t testing.TB, action string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("redistest: %s: %v", action, err)
	}
}

func closeAtEnd[C io.Closer](t testing.TB, c C) C {
	t.Cleanup(func() { _ = c.Close() }) // the test may have closed it already
	return c
}
