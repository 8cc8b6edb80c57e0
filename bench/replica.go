package main

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"net/rpc"
	"os"
	"runtime"
	"runtime/pprof"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/shirou/gopsutil/v4/process"
)

// replicaVar makes this program a replica, which its parent drives over standard input and output.
const replicaVar = "JOBKIT_BENCH_REPLICA"

// Setup tells a replica what to run.
type Setup struct {
	Workload
	System    system
	Name      string
	RedisAddr string
	Verbose   bool
}

// Usage is what a replica has used since it began.
type Usage struct {
	CPU        time.Duration
	RoundTrips int64
	// RSS leaves out the recorder's memory.
	RSS int64
}

// pipes joins the two directions between a replica and its parent.
type pipes struct {
	io.Reader
	io.WriteCloser
}

// replica is the service of a replica process.
type replica struct {
	recorder   *recorder
	roundTrips roundTripCounter
	cpuProfile *os.File
}

// serveReplica returns when the parent has gone, so that no replica outlives it.
func serveReplica() error {
	rec, err := newRecorder()
	if err != nil {
		return err
	}
	if err := rpc.RegisterName("replica", &replica{recorder: rec}); err != nil {
		return err
	}
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
	return nil
}

func (r *replica) Start(setup Setup, _ *struct{}) error {
	if !setup.Verbose {
		// Lines are still formatted, as they would be in a service.
		slog.SetDefault(slog.New(slog.NewTextHandler(io.Discard, nil)))
		log.SetOutput(os.Stderr)
	}
	client := redis.NewClient(&redis.Options{Addr: setup.RedisAddr})
	client.AddHook(&r.roundTrips)
	return starters[setup.System](setup, client, r.recorder)
}

func (r *replica) Usage(_ struct{}, usage *Usage) error {
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		return err
	}
	memory, err := (&process.Process{Pid: int32(os.Getpid())}).MemoryInfo()
	if err != nil {
		return err
	}
	*usage = Usage{
		CPU:        time.Duration(used.Utime.Nano() + used.Stime.Nano()),
		RoundTrips: r.roundTrips.Load(),
		RSS:        int64(memory.RSS) - r.recorder.residentBytes(),
	}
	return nil
}

func (r *replica) Starts(_ struct{}, starts *[]Start) (err error) {
	*starts, err = r.recorder.all()
	return err
}

// BeginProfile also writes the heap as it stands, for pprof's -base to leave only the window's allocations.
func (r *replica) BeginProfile(prefix string, _ *struct{}) (err error) {
	if err := writeHeap(prefix + ".heap-before.prof"); err != nil {
		return err
	}
	if r.cpuProfile, err = os.Create(prefix + ".cpu.prof"); err != nil {
		return err
	}
	return pprof.StartCPUProfile(r.cpuProfile)
}

func (r *replica) EndProfile(prefix string, _ *struct{}) error {
	pprof.StopCPUProfile()
	return errors.Join(r.cpuProfile.Close(), writeHeap(prefix+".heap.prof"))
}

func writeHeap(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	runtime.GC() // a heap profile is as of the last collection
	return errors.Join(pprof.WriteHeapProfile(file), file.Close())
}

// roundTripCounter counts a client's commands, with a pipeline as one.
type roundTripCounter struct{ atomic.Int64 }

func (*roundTripCounter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (c *roundTripCounter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		c.Add(1)
		return next(ctx, cmd)
	}
}

func (c *roundTripCounter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		c.Add(1)
		return next(ctx, cmds)
	}
}
