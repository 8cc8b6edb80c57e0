// Package redis is the store on Redis: tables are hashes, indexes are sorted
// sets with equal scores, the inbox is a stream, and a batch is one script.
package redis

import (
	"cmp"
	"context"
	_ "embed" // for the script
	"errors"
	"fmt"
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
	return &Store{client: c, prefix: prefix, meta: prefix + string(store.Meta), lease: leaseKey, inbox: prefix + store.InboxKey}
}

// Watch implements store.Store.
func (s *Store) Watch(ctx context.Context, posted func()) {
	hint.Subscribe(ctx, s.client, s.inbox, posted)
}

// Listen implements store.Store.
func (s *Store) Listen(ctx context.Context, heard func(text string)) {
	hint.Listen(ctx, s.client, s.prefix+store.NewsKey, heard)
}

// maxDeclaredKeys keeps the script's call within the 3,999 arguments that some services allow.
// Further keys travel inside the batch, which Redis permits because they are in the same slot.
const maxDeclaredKeys = 3990

// plans holds buffers for encoded batches, which are the largest thing that a leader allocates.
var plans = sync.Pool{New: func() any { return new(packer) }}

// Do implements store.Store.
func (s *Store) Do(ctx context.Context, b *store.Batch) (store.Reply, error) {
	plan, _ := plans.Get().(*packer)
	*plan = (*plan)[:0]
	keys := s.encode(plan, b)
	packed, err := batchScript.Run(ctx, s.client, keys[:min(len(keys), maxDeclaredKeys)], []byte(*plan)).Text()
	if err != nil {
		return store.Reply{}, explain(err, keys)
	}
	plans.Put(plan) // not after an error, when the client may still be sending it
	return s.decode(packed, keys)
}

// explain gives a refusal by Redis its meaning in package store.
func explain(err error, keys []string) error {
	var refusal goredis.Error
	if !errors.As(err, &refusal) {
		return err
	}
	text := refusal.Error()
	if rest, damaged := strings.CutPrefix(text, "DAMAGED "); damaged {
		position, cause, _ := strings.Cut(rest, " ")
		remedy := "mend the cause, and the write is tried again"
		if strings.Contains(cause, "WRONGTYPE") {
			remedy = "something else wrote to it, so restore it or delete it"
		}
		return damageError{fmt.Sprintf("%v at the Redis key %q: %s (%s)", store.ErrDamaged, keys[number(position)-1], remedy, cause), err}
	}
	if strings.Contains(text, "OOM command not allowed") {
		return fmt.Errorf("%w (%w)", store.ErrFull, err)
	}
	return err
}

// damageError leaves out of its text the key's position in the batch, so that the same damage always reads the same.
type damageError struct {
	text    string
	refusal error
}

func (e damageError) Error() string   { return e.text }
func (e damageError) Unwrap() []error { return []error{store.ErrDamaged, e.refusal} }

func (s *Store) encode(p *packer, b *store.Batch) (keys []string) {
	keys = make([]string, 0, 4+len(b.Checks)+len(b.Writes)+len(b.Reads)+b.Records)
	keys = append(keys, s.meta, s.lease, s.inbox, s.prefix+"receipt:"+b.Receipt)
	var receiptTTL time.Duration
	if b.Receipt != "" {
		receiptTTL = store.ReceiptTTL
	}
	var sequence string
	if b.Sequence > 0 {
		sequence = fmt.Sprintf("%019d", b.Sequence) // as text, because Lua's numbers lose digits
	}
	var freeing int64
	if b.Freeing {
		freeing = 1
	}
	p.array(14)
	p.int(store.Format)
	p.int(int64(max(b.Format, 1)))
	p.int(freeing)
	p.strings(b.Lease, b.Head, b.After)
	p.int(receiptTTL.Milliseconds())
	p.strings(sequence)
	p.int(b.NotBefore)
	p.int(int64(b.InboxLimit))
	for _, steps := range [...][]store.Step{b.Checks, b.Writes, b.Reads} {
		p.array(len(steps))
		for _, step := range steps {
			keys = s.encodeStep(p, step, keys)
		}
	}
	undeclared := keys[min(len(keys), maxDeclaredKeys):]
	p.array(len(undeclared))
	p.strings(undeclared...)
	return keys
}

// encodeStep packs a step, and appends its keys.
func (s *Store) encodeStep(p *packer, step store.Step, keys []string) []string {
	begin := func(args int) {
		p.array(2 + args)
		p.strings(string(step.Op))
		p.int(int64(len(keys) + 1))
	}
	switch step.Op {
	case store.OpScatter:
		begin(len(step.Args) / 2)
		for pair := range slices.Chunk(step.Args, 2) {
			keys = append(keys, s.prefix+pair[0])
			p.strings(pair[1])
		}
		return keys
	case store.OpInsert:
		begin(2 * len(step.Args))
		for _, member := range step.Args {
			p.strings("0", member)
		}
	default:
		args := redisArgs(step)
		begin(len(args))
		p.strings(args...)
	}
	return append(keys, s.prefix+step.Key)
}

// redisArgs spells a step's arguments as its Redis command takes them.
func redisArgs(step store.Step) []string {
	a := step.Args
	switch step.Op {
	case store.OpRemoveRange:
		return []string{bound(a[0], "-"), bound(a[1], "+")}
	case store.OpRange:
		return []string{bound(a[0], "-"), bound(a[1], "+"), "LIMIT", "0", a[2]}
	case store.OpBack:
		return []string{bound(a[1], "+"), bound(a[0], "-"), "LIMIT", "0", a[2]}
	case store.OpNotes, store.OpAck:
		return append([]string{cmp.Or(a[0], "0-0")}, a[1:]...)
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
	reply.Format = int(number(u.string()))
	switch reply.Status {
	case "newer":
		return store.Reply{}, store.ErrNewerFormat
	case store.Conflicted:
		for pair := range slices.Chunk(u.strings(), 2) {
			table := strings.TrimPrefix(keys[number(pair[0])-1], s.prefix)
			reply.Conflicts = append(reply.Conflicts, store.Conflict{Table: store.Table(table), Field: pair[1]})
		}
	default:
		for range size - 4 {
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
