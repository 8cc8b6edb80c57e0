package jobkit_test

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
)

func TestBadConfigNamesTheField(t *testing.T) {
	ring := redis.NewRing(&redis.RingOptions{})
	defer ring.Close()
	type config = jobkit.Config
	for _, row := range []struct {
		want  string
		spoil func(*config)
	}{
		{"Config.App: it is empty", func(c *config) { c.App = " \n" }},
		{"Config.App: .*brace", func(c *config) { c.App = "a{b}" }},
		{"Config.App: .*limit is 200", func(c *config) { c.App = strings.Repeat("a", 201) }},
		{"Config.Name: .*control", func(c *config) { c.Name = "a\x00b" }},
		{"Config.Driver is nil", func(c *config) { c.Driver = nil }},
		{"Config.Driver: .*nil", func(c *config) { c.Driver = jobkit.Redis(nil) }},
		{"Config.Driver: .*nil", func(c *config) { c.Driver = jobkit.Redis((*redis.Client)(nil)) }},
		{"Config.Driver: .*Ring", func(c *config) { c.Driver = jobkit.Redis(ring) }},
		{"Config.Zone: .*Mars/Olympus", func(c *config) { c.Zone = "Mars/Olympus" }},
		{"Config.Zone: .*Local", func(c *config) { c.Zone = "Local" }},
		{"Config.Listen: ", func(c *config) { c.Listen = "localhost" }},
		{"Config.Listen: .*NoListen", func(c *config) { c.Listen, c.NoListen = ":0", true }},
		{"Config.Advertise: .*NoListen", func(c *config) { c.NoListen = true }},
		{"Config.Advertise: ", func(c *config) { c.Advertise = "ftp://localhost:1" }},
		{"Config.TLS: .*certificate", func(c *config) { c.TLS = &tls.Config{} }},
		{"Config.Workers is -1", func(c *config) { c.Workers = -1 }},
		{"Config.Workers .*at most", func(c *config) { c.Workers = 1_000_001 }},
		{"Config.Heartbeat is 1ns", func(c *config) { c.Heartbeat = 1 }},
		{"Config.LeaseTTL is 2ns", func(c *config) { c.LeaseTTL = 2 }},
		{"Config.PeerTTL is 5s and must be at least 6s", func(c *config) { c.Heartbeat, c.PeerTTL = time.Second, 5*time.Second }},
		{"Config.MisfireAfter is -1s", func(c *config) { c.MisfireAfter = -time.Second }},
		{"Config.DrainTimeout is 20ns", func(c *config) { c.DrainTimeout = 20 }},
		{"Config.Retention.Runs", func(c *config) { c.Retention.Runs = -1 }},
		{"Config.Retention.Age", func(c *config) { c.Retention.Age = 30 }},
		{"Config.Retention.LogBytes", func(c *config) { c.Retention.LogBytes = 256 }},
		{"Config.Retention.Bytes", func(c *config) { c.Retention.Bytes = 256 }},
		{"Config.Middleware has a nil", func(c *config) { c.Middleware = []jobkit.Middleware{nil} }},
	} {
		c := config{App: "app", Driver: jobkit.Memory(), Mux: jobkit.NewMux()}
		row.spoil(&c)
		if err := errorOf(jobkit.New(c)); assert.Error(t, err, row.want) {
			assert.Regexp(t, row.want, err.Error())
		}
	}
}

func TestNewReportsEveryMistakeAtOnce(t *testing.T) {
	mux := jobkit.NewMux()
	mux.Handle("one", succeed, jobkit.Shards(0))
	mux.Handle("two", nil)
	err := jobkit.Run(t.Context(), jobkit.Config{Workers: -1, Mux: mux})
	for _, want := range []string{"Config.App", "Config.Driver", "Config.Workers", `job "one"`, `job "two"`} {
		assert.ErrorContains(t, err, want)
	}
}

func TestNewDoesNoIO(t *testing.T) {
	client := redis.NewClient(&redis.Options{Dialer: func(context.Context, string, string) (net.Conn, error) {
		t.Error("New dialed Redis")
		return nil, errBoom
	}})
	defer client.Close()
	newScheduler(t, jobkit.Config{App: "app", Driver: jobkit.Redis(client), Mux: jobkit.NewMux()})
}

func TestDefaultsOfAReplica(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		c.Start("")
		host, err := os.Hostname()
		require.NoError(t, err)
		peers, err := c.Peers(t.Context())
		require.NoError(t, err)
		require.Len(t, peers, 1)
		assert.Equal(t, host, peers[0].Name)
		assert.Equal(t, 1000, peers[0].Workers)
	})
}

func TestConfigIsReadAsTyped(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		c.Config.App, c.Config.Zone = " test\n", " asia/shanghai\n"
		c.Handle("job", succeed, jobkit.Cron("0 9 * * *"))
		c.Start(" 甲 1\n")
		assert.Equal(t, "Asia/Shanghai", c.Job("job").Options.Zone)
		assert.Equal(t, "甲 1", c.Ended(c.Fire("job", jobkit.WithPeer("甲 1 "))).Tasks[0].Peer)
	})
}

func TestAppsShareADriverAndNothingElse(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		c.Handle("job", succeed)
		c.Start("a")
		id := c.Fire("job")
		other := newScheduler(t, jobkit.Config{App: "test:订单", Driver: c.Config.Driver, Mux: jobkit.NewMux()})
		assert.ErrorIs(t, errorOf(other.GetJob(t.Context(), "job")), jobkit.ErrNotFound)
		assert.ErrorIs(t, errorOf(other.GetRun(t.Context(), id)), jobkit.ErrNotFound)
		peers, err := other.Peers(t.Context())
		require.NoError(t, err)
		assert.Empty(t, peers)
	})
}
