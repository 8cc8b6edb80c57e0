// Package memory is the store within one process.
package memory

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/x/jobkit/internal/hint"
	"github.com/x/jobkit/internal/store"
)

// Store implements store.Store.
type Store struct {
	holder func(context.Context) (string, error)
	now    func() time.Time
	posted hint.Topic
	news   hint.Topic

	mu       sync.Mutex
	tables   map[string]map[string]string
	indexes  map[string]*index
	inbox    []string
	acked    int // notes that have left the inbox
	receipts receipts
}

// New returns an empty store that asks holder who has the lease, and now for the time.
func New(holder func(context.Context) (string, error), now func() time.Time) *Store {
	return &Store{
		holder: holder, now: now,
		tables: map[string]map[string]string{}, indexes: map[string]*index{}, receipts: newReceipts(),
	}
}

// Watch implements store.Store.
func (s *Store) Watch(ctx context.Context, posted func()) { s.posted.Subscribe(ctx, posted) }

// Listen implements store.Store.
func (s *Store) Listen(ctx context.Context, heard func(text string)) { s.news.Listen(ctx, heard) }

// Do implements store.Store.
func (s *Store) Do(ctx context.Context, b *store.Batch) (store.Reply, error) {
	if err := ctx.Err(); err != nil {
		return store.Reply{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	meta := s.tables[string(store.Meta)]
	format := int(number(meta[store.FormatField]))
	if format > store.Format {
		return store.Reply{}, store.ErrNewerFormat
	}
	reply := store.Reply{Status: store.Applied, Now: s.now().Round(0), Format: format}
	if repeated := (b.Head != "" && meta[store.HeadField] == b.Head) || s.receipts.has(b.Receipt, b.Sequence); !repeated {
		if err := s.check(ctx, b, &reply); err != nil || reply.Status != store.Applied {
			return reply, err
		}
		s.apply(b, &reply)
	}
	for _, step := range b.Reads {
		reply.Values = append(reply.Values, s.read(step, reply.Now))
	}
	return reply, nil
}

func (s *Store) check(ctx context.Context, b *store.Batch, reply *store.Reply) error {
	holder, err := s.holder(ctx)
	switch {
	case err != nil:
		return err
	case b.Lease != "" && b.Lease != holder:
		reply.Status = store.Fenced
	case b.After != "" && b.After != s.tables[string(store.Meta)][store.HeadField]:
		reply.Status = store.Unchained
	case reply.Now.UnixMilli() < b.NotBefore:
		reply.Status = store.Early
	case b.InboxLimit > 0 && len(s.inbox) >= b.InboxLimit:
		reply.Status = store.InboxFull
	default:
		for _, step := range b.Checks {
			for pair := range slices.Chunk(step.Args, 2) {
				if !holds(step.Op, s.tables[step.Key][pair[0]], pair[1]) {
					reply.Status = store.Conflicted
					reply.Conflicts = append(reply.Conflicts, store.Conflict{Table: store.Table(step.Key), Field: pair[0]})
				}
			}
		}
	}
	return nil
}

func holds(check store.Op, value, wanted string) bool {
	if check == store.OpExpectBelow {
		return number(value) < number(wanted)
	}
	return (value == "") == (wanted == "") && strings.HasPrefix(value, wanted)
}

func (s *Store) apply(b *store.Batch, reply *store.Reply) {
	if len(b.Writes) > 0 || b.Head != "" {
		reply.Format = max(reply.Format, b.Format, 1)
		s.put(string(store.Meta), store.FormatField, strconv.Itoa(reply.Format))
	}
	for _, scattering := range [...]bool{true, false} {
		for _, step := range b.Writes {
			if (step.Op == store.OpScatter) == scattering {
				s.write(step)
			}
		}
	}
	if b.Head != "" {
		s.put(string(store.Meta), store.HeadField, b.Head)
	}
	if b.Receipt != "" {
		s.receipts.add(b.Receipt, b.Sequence)
	}
}

func (s *Store) put(table, field, value string) {
	if s.tables[table] == nil {
		s.tables[table] = map[string]string{}
	}
	s.tables[table][field] = strings.Clone(value) // it may share its memory with the rest of its batch
}

func (s *Store) index(key string) *index {
	if x := s.indexes[key]; x != nil {
		return x
	}
	return &index{}
}

func (s *Store) write(step store.Step) {
	key, args := step.Key, step.Args
	switch step.Op {
	case store.OpPut:
		for pair := range slices.Chunk(args, 2) {
			s.put(key, pair[0], pair[1])
		}
	case store.OpDelete:
		for _, field := range args {
			delete(s.tables[key], field)
		}
		if len(s.tables[key]) == 0 {
			delete(s.tables, key)
		}
	case store.OpIncrement:
		s.put(key, args[0], strconv.FormatInt(number(s.tables[key][args[0]])+number(args[1]), 10))
	case store.OpInsert:
		s.indexes[key] = s.index(key)
		for _, member := range args {
			s.indexes[key].insert(strings.Clone(member))
		}
	case store.OpScatter:
		for pair := range slices.Chunk(args, 2) {
			s.write(store.Step{Op: store.OpInsert, Key: pair[0], Args: pair[1:]})
		}
	case store.OpRemove:
		s.remove(key, args)
	case store.OpRemoveRange:
		s.remove(key, slices.Collect(s.index(key).between(args[0], args[1], false)))
	case store.OpCap:
		x := s.index(key)
		s.remove(key, window(x.between("", "", true), 0, max(x.size()-int(number(args[0])), 0)))
	case store.OpAnnounce:
		s.news.Announce(args[0])
	case store.OpDrop:
		delete(s.tables, key)
		delete(s.indexes, key)
	case store.OpPost:
		s.inbox = append(s.inbox, args[0])
		s.posted.Publish()
	case store.OpAck:
		n := s.notesUpTo(args[0])
		clear(s.inbox[:n])
		s.inbox, s.acked = s.inbox[n:], s.acked+n
	}
}

func (s *Store) remove(key string, members []string) {
	x := s.index(key)
	for _, member := range members {
		x.remove(member)
	}
	if len(x.pages) == 0 {
		delete(s.indexes, key)
	}
}

func (s *Store) notesUpTo(position string) int {
	return min(max(int(number(position))-s.acked, 0), len(s.inbox))
}

func (s *Store) read(step store.Step, now time.Time) (values []string) {
	table, args := s.tables[step.Key], step.Args
	switch step.Op {
	case store.OpGet:
		for _, field := range args {
			values = append(values, table[field])
		}
	case store.OpGetUpTo:
		room := number(args[0])
		for _, field := range args[1:] {
			values = append(values, table[field])
			if room -= int64(len(table[field])); room <= 0 {
				break
			}
		}
	case store.OpCount:
		values = []string{strconv.Itoa(s.index(step.Key).size())}
	case store.OpAll:
		for field, value := range table {
			values = append(values, field, value)
		}
	case store.OpFields:
		values = slices.Sorted(maps.Keys(table))
	case store.OpRange, store.OpBack:
		values = window(s.index(step.Key).between(args[0], args[1], step.Op == store.OpBack), 0, int(number(args[2])))
	case store.OpSkip:
		first, last := int(number(args[0])), int(number(args[1]))
		values = window(s.index(step.Key).between("", "", false), first, last-first+1)
	case store.OpNotes:
		first, room := s.notesUpTo(args[0]), number(args[2])
		for i := first; i < min(len(s.inbox), first+int(number(args[1]))); i++ {
			values = append(values, strconv.Itoa(s.acked+i+1), s.inbox[i])
			if room -= int64(len(s.inbox[i])); room <= 0 {
				break
			}
		}
	case store.OpClaim:
		mark := fmt.Sprintf("%s%s%0*d", store.Claimed, args[0], store.ClaimTimeSize, now.UnixMilli())
		for _, field := range args[1:] {
			if order, ok := strings.CutPrefix(table[field], store.Offered); ok {
				table[field] = mark + order
			}
			values = append(values, table[field])
		}
	}
	return values
}

// number reads an absent value as 0, as Redis does.
func number(s string) int64 {
	if s == "" {
		return 0
	}
	n, _ := strconv.ParseInt(s, 10, 64)
	return n
}
