package registry

import (
	"context"
	_ "embed" // for the scripts
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed beat.lua
	beatSource string
	//go:embed list.lua
	listSource string
	//go:embed secrets.lua
	secretsSource string
	//go:embed remove.lua
	removeSource string

	beatScript    = redis.NewScript(beatSource)
	listScript    = redis.NewScript(listSource)
	secretsScript = redis.NewScript(secretsSource)
	removeScript  = redis.NewScript(removeSource)
)

// Redis returns a Registry whose keys start with prefix. On a Redis Cluster the prefix must hold a hash tag.
func Redis(c redis.UniversalClient, prefix string) Registry {
	return &onRedis{client: c, index: prefix + "peers", clock: prefix + "peers-clock", secrets: prefix + "peer:"}
}

type onRedis struct {
	client                redis.UniversalClient
	index, clock, secrets string
}

func (r *onRedis) Beat(ctx context.Context, e Entry) error {
	keys := []string{r.index, r.clock, r.secrets + e.ID}
	return beatScript.Run(ctx, r.client, keys, e.ID, e.Every.Milliseconds(), e.TTL.Milliseconds(), e.Info, e.Secret).Err()
}

func (r *onRedis) Remove(ctx context.Context, id string) error {
	return removeScript.Run(ctx, r.client, []string{r.index, r.secrets + id}, id).Err()
}

func (r *onRedis) List(ctx context.Context) ([]Peer, error) {
	reply, err := listScript.Run(ctx, r.client, []string{r.index, r.clock}).StringSlice()
	if err != nil {
		return nil, err
	}
	lines, clocks := reply[:len(reply)-2], reply[len(reply)-2:]
	var peers []Peer
	var keys []string
	for pair := range slices.Chunk(lines, 2) {
		peers = append(peers, parseLine(pair[0], pair[1], millis(clocks[0]), millis(clocks[1])))
		keys = append(keys, r.secrets+pair[0])
	}
	if len(peers) == 0 {
		return nil, nil
	}
	secrets, err := secretsScript.Run(ctx, r.client, keys).StringSlice()
	if err != nil {
		return nil, err
	}
	for i := range peers {
		peers[i].Secret = secrets[i]
	}
	slices.SortFunc(peers, func(a, b Peer) int { return strings.Compare(a.ID, b.ID) })
	return peers, nil
}

// parseLine reads a damaged line as a peer long dead, so that it gets removed.
func parseLine(id, line string, now, working time.Duration) Peer {
	var f [6]string
	copy(f[:], strings.SplitN(line, " ", len(f)))
	return Peer{
		Entry:   Entry{ID: id, Every: millis(f[3]), TTL: millis(f[4]), Info: f[5]},
		Uptime:  max(0, now-millis(f[0])),
		Age:     max(0, now-millis(f[1])),
		Silence: max(0, working-millis(f[2])),
	}
}

func millis(s string) time.Duration {
	n, _ := strconv.ParseInt(s, 10, 64)
	return time.Duration(n) * time.Millisecond
}
