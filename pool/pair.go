package pool

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	slowCall         = 500 * time.Millisecond
	slowCallsAllowed = 10
	slowWindow       = time.Minute
	maxSlowKeys      = 4096
)

// A Pair is a fast pool and a slow one. Each call has a key, such as the server
// it talks to. A key uses the slow pool while more than 10 of its calls that
// ended within the last minute took over 500 ms.
//
// A Pair remembers the 4,096 keys that most recently had a slow call. It is safe
// for concurrent use.
type Pair struct {
	fast, slow *Pool

	mu      sync.Mutex
	history *simplelru.LRU[string, *slowCalls]
}

// slowCalls is a ring of the times at which a key's latest slow calls ended. It
// holds one more than is allowed, so its oldest time alone decides.
type slowCalls struct {
	ended  [slowCallsAllowed + 1]time.Time
	oldest int
}

// NewPair returns a pair of pools of the given sizes. It panics if either is
// less than 1.
func NewPair(fast, slow int) *Pair {
	history, _ := simplelru.NewLRU[string, *slowCalls](maxSlowKeys, nil) // fails only for a size below 1
	p := &Pair{fast: New(fast), slow: New(slow), history: history}
	p.fast.observe, p.slow.observe = p.observe, p.observe
	return p
}

// TryGo starts fn in the pool that key belongs to, and times it. It reports
// false if that pool is full, even when the other has room.
func (p *Pair) TryGo(key string, fn func()) bool {
	if p.Slow(key) {
		return p.slow.tryGo(key, fn)
	}
	return p.fast.tryGo(key, fn)
}

// Slow reports whether calls with this key now go to the slow pool.
func (p *Pair) Slow(key string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls, ok := p.history.Peek(key)
	return ok && time.Since(calls.ended[calls.oldest]) < slowWindow
}

// Wait blocks until every call started before it has ended.
func (p *Pair) Wait() {
	p.fast.Wait()
	p.slow.Wait()
}

func (p *Pair) observe(key string, took time.Duration) {
	if took <= slowCall {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	calls, ok := p.history.Get(key)
	if !ok {
		calls = &slowCalls{}
		p.history.Add(key, calls)
	}
	calls.ended[calls.oldest] = time.Now()
	calls.oldest = (calls.oldest + 1) % len(calls.ended)
}
