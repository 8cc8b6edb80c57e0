// Package redis is the store on Redis: tables are hashes, indexes are sorted
// sets with equal scores, the inbox is a stream, and a batch is one script.
package redis

import (
	"cmp"
	"context"
	_ "embed" // for the script
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/x/jobkit/internal/hint"
	"github.com/x/jobkit/internal/store"
)

var (
	//go:embed batch.lua
	batchSource string
	batchScript = goredis.NewScript(batchSource)
)

// Store implements store.Store.
type Store struct {
	client                     goredis.UniversalClient
	prefix, meta, lease, inbox string
}

// New returns the store whose keys start with prefix, fenced by the lease in leaseKey.
func New(c goredis.UniversalClient, prefix, leaseKey string) *Store {
	return &Store{client: c, prefix: prefix, meta: prefix + string(store.Meta), lease: leaseKey, inbox: prefix + "inbox"}
}

// Watch implements store.Store.
func (s *Store) Watch(ctx context.Context, posted func()) {
	hint.Subscribe(ctx, s.client, s.inbox, posted)
}

// plans holds buffers for encoded batches, which are the largest thing that a leader allocates.
var plans = sync.Pool{New: func() any { return new(packer) }}

// Do implements store.Store.
func (s *Store) Do(ctx context.Context, b *store.Batch) (store.Reply, error) {
	plan, _ := plans.Get().(*packer)
	*plan = (*plan)[:0]
	keys := s.encode(plan, b)
	packed, err := batchScript.Run(ctx, s.client, keys, []byte(*plan)).Text()
	if err != nil {
		return store.Reply{}, err
	}
	plans.Put(plan) // not after an error, when the client may still be sending it
	return s.decode(packed, keys)
}

func (s *Store) encode(p *packer, b *store.Batch) (keys []string) {
	keys = make([]string, 0, 4+len(b.Checks)+len(b.Writes)+len(b.Reads)+b.Records)
	keys = append(keys, s.meta, s.lease, s.inbox, s.prefix+"receipt:"+b.Receipt)
	var receiptTTL time.Duration
	if b.Receipt != "" {
		receiptTTL = store.ReceiptTTL
	}
	p.array(10)
	p.int(store.Format)
	p.strings(b.Lease, b.Head, b.After)
	p.int(receiptTTL.Milliseconds())
	p.int(b.NotBefore)
	p.int(int64(b.InboxLimit))
	for _, steps := range [...][]store.Step{b.Checks, b.Writes, b.Reads} {
		p.array(len(steps))
		for _, step := range steps {
			position, args := len(keys)+1, redisArgs(step)
			if step.Op == store.OpScatter {
				args = make([]string, 0, len(step.Args)/2)
				for pair := range slices.Chunk(step.Args, 2) {
					keys, args = append(keys, s.prefix+pair[0]), append(args, pair[1])
				}
			} else {
				keys = append(keys, s.prefix+step.Key)
			}
			p.array(2 + len(args))
			p.strings(string(step.Op))
			p.int(int64(position))
			p.strings(args...)
		}
	}
	return keys
}

// redisArgs spells a step's arguments as its Redis command takes them.
func redisArgs(step store.Step) []string {
	a := step.Args
	switch step.Op {
	case store.OpInsert:
		scored := make([]string, 0, 2*len(a))
		for _, member := range a {
			scored = append(scored, "0", member)
		}
		return scored
	case store.OpRemoveRange:
		return []string{bound(a[0], "-"), bound(a[1], "+")}
	case store.OpRange:
		return []string{bound(a[0], "-"), bound(a[1], "+"), "LIMIT", "0", a[2]}
	case store.OpBack:
		return []string{bound(a[1], "+"), bound(a[0], "-"), "LIMIT", "0", a[2]}
	case store.OpNotes:
		return []string{bound(a[0], "-"), a[1]}
	case store.OpAck:
		millis, sequence, _ := strings.Cut(cmp.Or(a[0], "0-0"), "-")
		return []string{millis + "-" + strconv.FormatInt(number(sequence)+1, 10)}
	default:
		return a
	}
}

func bound(exclusive, open string) string {
	if exclusive == "" {
		return open
	}
	return "(" + exclusive
}

func (s *Store) decode(packed string, keys []string) (store.Reply, error) {
	u := unpacker{rest: packed}
	size := u.array()
	reply := store.Reply{Status: store.Status(u.string())}
	reply.Now = time.Unix(number(u.string()), number(u.string())*1000)
	switch reply.Status {
	case "newer":
		return store.Reply{}, store.ErrNewerFormat
	case store.Conflicted:
		for pair := range slices.Chunk(u.strings(), 2) {
			table := strings.TrimPrefix(keys[number(pair[0])-1], s.prefix)
			reply.Conflicts = append(reply.Conflicts, store.Conflict{Table: store.Table(table), Field: pair[1]})
		}
	default:
		for range size - 3 {
			reply.Values = append(reply.Values, u.strings())
		}
	}
	return reply, u.err
}

// number reads a number that Redis wrote.
func number(s string) int64 {
	n, _ := strconv.ParseInt(s, 10, 64)
	return n
}
