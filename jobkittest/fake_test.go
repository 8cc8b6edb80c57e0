package jobkittest_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
)

// fakeT is a test that its caller ends. Fatalf panics with its message.
type fakeT struct {
	testing.TB
	cleanups []func()

	mu     sync.Mutex
	output strings.Builder
}

func (*fakeT) Helper()                           {}
func (*fakeT) Fatalf(format string, args ...any) { panic(fmt.Errorf(format, args...)) }
func (t *fakeT) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }
func (t *fakeT) Output() io.Writer               { return t }

func (t *fakeT) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.output.Write(p)
}

func (t *fakeT) written() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.output.String()
}

func (t *fakeT) end() {
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}

// panicText returns what f panics with, or "<nil>".
func panicText(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}
