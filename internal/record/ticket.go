package record

import (
	"strings"
	"time"

	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/store"
)

// A ticket is one assignment of a task to a peer: a field of the peer's table.
// Its value goes through three forms:
//
//	offered   "o", then an Assignment
//	claimed   "c", the claim's nonce and time, then the Assignment
//	reported  "c!", then the latest Report of a handler that still runs
//
// Whoever deletes the ticket takes the task from the peer, whose writes all require it.
const (
	// NonceSize is the length of a claim's nonce, which never starts with "!".
	NonceSize      = 8
	reportedPrefix = store.Claimed + "!"
)

const listpackValueBytes = 64

// offer pads the value if asked to. That makes it too long for Redis to keep the table as a list, which it would search for every ticket.
func (e *encoder) offer(a *model.Assignment, padded bool) string {
	e.raw(store.Offered)
	e.flag(a.ParamsInRun)
	e.int(a.Scheduled)
	e.count(a.Attempt)
	e.count(a.Shards)
	e.int(int64(a.Timeout))
	e.int(a.LogEnd)
	e.int(a.LogLimit)
	e.text(a.Handler)
	e.text(a.Params)
	e.text(a.ShardParam)
	e.text(a.Cursor)
	e.text(a.Parent)
	padding := 0
	if padded {
		padding = max(listpackValueBytes-len(e.record), 0)
	}
	e.text(strings.Repeat(" ", padding))
	e.extension(true, "", func() {
		e.count(a.Shard)
		e.count(a.Tasks)
		e.text(a.Pipeline)
		e.text(a.Trace)
	})
	return e.take()
}

// ClaimedWith returns the Assignment of a ticket that carries nonce.
func ClaimedWith(nonce, name, value string) (model.Assignment, bool) {
	d := decoder{rest: value}
	d.require(d.raw(len(store.Claimed)) == store.Claimed && d.raw(NonceSize) == nonce)
	d.raw(store.ClaimTimeSize)
	a := model.Assignment{
		ParamsInRun: d.flag(), Scheduled: d.int(), Attempt: d.count(), Shards: d.count(),
		Timeout: time.Duration(d.int()), LogEnd: d.int(), LogLimit: d.int(),
		Handler: d.text(), Params: d.text(), ShardParam: d.text(), Cursor: d.text(), Parent: d.text(),
	}
	d.text()
	if x, ok := d.extension(); ok {
		a.Shard, a.Tasks, a.Pipeline, a.Trace = x.count(), x.count(), x.text(), x.text()
		d.require(!x.bad)
	} else {
		_, a.Shard = model.SplitTicket(name)
		a.Tasks, a.FromFirstRelease = a.Shards, true
	}
	return a, !d.bad
}

func (e *encoder) report(r *model.Report) {
	e.byte(byte(r.Outcome))
	e.flag(r.Permanent)
	e.flag(r.Stuck)
	e.flag(r.Checkpointed)
	e.int(r.Started)
	e.int(r.Ended)
	e.int(r.Done)
	e.int(r.Size)
	e.int(r.LogEnd)
	e.int(r.LogBytes)
	e.text(r.Error)
	e.text(r.Cursor)
	e.text(r.Result)
	e.extension(len(r.Split) > 0, r.Tail, func() { e.texts(r.Split) })
}

// AppendReport adds a report, but for its Ticket, to packed.
func AppendReport(packed []byte, r *model.Report) []byte {
	e := encoder{record: packed}
	e.report(r)
	return e.record
}

// DecodeReport reads what AppendReport wrote, and reports false if it is unreadable.
func DecodeReport(ticket, record string) (model.Report, bool) {
	d := decoder{rest: record}
	r := model.Report{
		Ticket: ticket, Outcome: model.Outcome(d.byte()), Permanent: d.flag(), Stuck: d.flag(), Checkpointed: d.flag(),
		Started: d.int(), Ended: d.int(), Done: d.int(), Size: d.int(), LogEnd: d.int(), LogBytes: d.int(),
		Error: d.text(), Cursor: d.text(), Result: d.text(),
	}
	if x, ok := d.extension(); ok {
		r.Split = x.texts()
		d.require(!x.bad)
	}
	r.Tail = d.rest
	return r, !d.bad
}

// Reported returns a ticket's value once its handler has something to say.
func Reported(r *model.Report) string {
	return string(AppendReport([]byte(reportedPrefix), r))
}

// DecodeTicket returns what a ticket's value tells of its attempt. It keeps no more of the value than that takes.
func DecodeTicket(name, value string) model.Ticket {
	if strings.HasPrefix(value, store.Offered) {
		return model.Ticket{Seen: store.Offered, Unclaimed: true, Report: model.Report{Ticket: name}}
	}
	if strings.HasPrefix(value, reportedPrefix) {
		value = strings.Clone(value)
		if r, ok := DecodeReport(name, value[len(reportedPrefix):]); ok {
			return model.Ticket{Seen: value, Report: r}
		}
	}
	const timeAt = len(store.Claimed) + NonceSize
	seen := strings.Clone(value[:min(len(value), timeAt+store.ClaimTimeSize)])
	return model.Ticket{Seen: seen, Report: model.Report{Ticket: name, Started: Number(seen[min(len(seen), timeAt):])}}
}
