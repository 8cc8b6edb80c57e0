package driver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	redisstore "github.com/x/jobkit/internal/store/redis"
	"github.com/x/jobkit/lock"
	"github.com/x/jobkit/registry"
)

// CallTimeout is the longest that anyone waits for one call to Redis.
const CallTimeout = 3 * time.Second

// ErrNoLocalHost is returned by Conn.LocalHost when no retry can help.
var ErrNoLocalHost = errors.New("cannot tell which local address this kind of Redis client uses: set Config.Listen to an address that peers reach")

// Redis returns the driver that borrows c.
func Redis(c redis.UniversalClient) Driver {
	return Func(func(app string) (Conn, error) {
		if err := checkClient(c); err != nil {
			return Conn{}, err
		}
		prefix := "jobkit:{" + app + "}:"
		leaseKey := prefix + "lease"
		calls := &detacher{}
		return Intercept(Conn{
			Store: redisstore.New(c, prefix, leaseKey), Registry: registry.Redis(c, prefix), Lease: lock.Redis(c, leaseKey),
			LocalHost: func(ctx context.Context) (string, error) {
				return through(ctx, calls.around, Call{}, func(ctx context.Context) (string, error) { return localHost(ctx, c, leaseKey) })
			},
			Warnings: func(ctx context.Context) []string {
				// A server that hides its settings gets no warning, and works all the same.
				found, _ := through(ctx, calls.around, Call{}, func(ctx context.Context) ([]string, error) { return warnings(ctx, c, leaseKey) })
				return found
			},
			Wait: calls.wait,
		}, calls.around), nil
	})
}

func checkClient(c redis.UniversalClient) error {
	switch c {
	case nil, (*redis.Client)(nil), (*redis.ClusterClient)(nil):
		return errors.New("the Redis client is nil: pass one from redis.NewClient")
	}
	if _, ok := c.(*redis.Ring); ok {
		return errors.New("a redis.Ring moves keys when a shard is down, which would elect two leaders: use a plain, Sentinel or Cluster client")
	}
	return nil
}

// Denied reports whether Redis refused the client's credentials, which no retry mends.
func Denied(err error) bool { return redis.IsAuthError(err) || redis.IsPermissionError(err) }

// primary returns the client of the server that holds key.
func primary(ctx context.Context, c redis.UniversalClient, key string) (*redis.Client, error) {
	switch c := c.(type) {
	case *redis.Client:
		return c, nil
	case *redis.ClusterClient:
		return c.MasterForKey(ctx, key)
	default:
		return nil, ErrNoLocalHost
	}
}

func localHost(ctx context.Context, c redis.UniversalClient, key string) (string, error) {
	node, err := primary(ctx, c, key)
	if err != nil {
		return "", err
	}
	options := node.Options()
	conn, err := options.Dialer(ctx, options.Network, options.Addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if addr, ok := conn.LocalAddr().(*net.TCPAddr); ok {
		return addr.IP.String(), nil
	}
	return loopback, nil
}

func warnings(ctx context.Context, c redis.UniversalClient, key string) ([]string, error) {
	node, err := primary(ctx, c, key)
	if err != nil {
		return nil, err
	}
	info := node.InfoMap(ctx, "memory")
	policy := info.Item("Memory", "maxmemory_policy")
	if info.Err() != nil || info.Item("Memory", "maxmemory") == "0" || policy == "noeviction" || policy == "" {
		return nil, info.Err()
	}
	risk := "the lease, which costs a leader change"
	if strings.HasPrefix(policy, "allkeys") {
		risk = "schedules and runs"
	}
	return []string{fmt.Sprintf("Redis has maxmemory-policy %s, so when full it may evict %s: set it to noeviction", policy, risk)}, nil
}

// detacher lets a caller leave when its context ends, which go-redis does not while it reads.
type detacher struct {
	mu      sync.Mutex
	running int
	idle    chan struct{} // closed when running drops to 0
}

func (d *detacher) around(ctx context.Context, call Call, do func(context.Context) error) error {
	if call.Method != methodWatch {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, CallTimeout)
		defer cancel()
	}
	done := make(chan error, 1)
	d.add(1)
	go func() {
		defer d.add(-1)
		done <- do(ctx)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("no answer from Redis: %w", ctx.Err())
	}
}

func (d *detacher) add(n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.running += n; d.running == 0 && d.idle != nil {
		close(d.idle)
		d.idle = nil
	}
}

func (d *detacher) wait() {
	d.mu.Lock()
	if d.running > 0 && d.idle == nil {
		d.idle = make(chan struct{})
	}
	idle := d.idle
	d.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(time.Second):
		}
	}
}
