// Package pool bounds how many calls run at once.
//
// Nothing here queues: a full pool refuses the call, so the work stays with the
// caller, who knows where it is safe to keep. A [Pool] is one such limit. A
// [Pair] is two, so that slow calls cannot crowd out fast ones.
package pool

import (
	"fmt"
	"sync"
	"time"
)

// A Pool runs each call in its own goroutine, up to a limit. It has no
// goroutines while idle, so it needs no closing. It is safe for concurrent use.
type Pool struct {
	size int
	// observe, if set, is told how long each call took, before its slot is freed.
	observe func(key string, took time.Duration)

	mu      sync.Mutex
	idle    sync.Cond // unlike a WaitGroup, allows TryGo to race with Wait
	running int
	spare   []*slot
}

// A slot carries one call to its goroutine. Slots are reused because a go
// statement with arguments allocates.
type slot struct {
	key   string
	fn    func()
	start func()
}

// New returns a pool that runs at most size calls at once. It panics if size is
// less than 1.
func New(size int) *Pool {
	if size < 1 {
		panic(fmt.Sprintf("pool: size is %d; it must be at least 1", size))
	}
	p := &Pool{size: size}
	p.idle.L = &p.mu
	return p
}

// TryGo starts fn in a new goroutine, or reports false if the pool is full. The
// slot is freed when fn returns or calls runtime.Goexit. As with a go
// statement, a panic in fn is not recovered.
func (p *Pool) TryGo(fn func()) bool { return p.tryGo("", fn) }

// Wait blocks until no call is running. The pool remains usable.
func (p *Pool) Wait() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.running > 0 {
		p.idle.Wait()
	}
}

func (p *Pool) tryGo(key string, fn func()) bool {
	s := p.acquire()
	if s == nil {
		return false
	}
	s.key, s.fn = key, fn
	go s.start()
	return true
}

func (p *Pool) acquire() *slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running == p.size {
		return nil
	}
	p.running++
	if last := len(p.spare) - 1; last >= 0 {
		s := p.spare[last]
		p.spare = p.spare[:last]
		return s
	}
	s := &slot{}
	s.start = func() { p.run(s) }
	return s
}

func (p *Pool) run(s *slot) {
	defer p.release(s)
	if p.observe != nil {
		began := time.Now()
		defer func() { p.observe(s.key, time.Since(began)) }()
	}
	s.fn()
}

func (p *Pool) release(s *slot) {
	s.key, s.fn = "", nil
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spare = append(p.spare, s)
	p.running--
	if p.running == 0 {
		p.idle.Broadcast()
	}
}
