package ledger

import (
	"strconv"
	"strings"
	"time"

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

func ticketName(run string, shard int, serial int64) string {
	return run + "#" + strconv.Itoa(shard) + "#" + strconv.FormatInt(serial, 36)
}

// SplitTicket returns the run and the shard that a ticket's name holds, or "" for no run.
func SplitTicket(name string) (run string, shard int) {
	run, shard, _ = splitTicket(name)
	return run, shard
}

func splitTicket(name string) (run string, shard int, serial int64) {
	at := strings.LastIndexByte(name, '@') + 1
	suffix, numbers, _ := strings.Cut(name[at:], "#")
	shardText, serialText, _ := strings.Cut(numbers, "#")
	shard, shardErr := strconv.Atoi(shardText)
	serial, serialErr := strconv.ParseInt(serialText, 36, 64)
	if shardErr != nil || serialErr != nil || shard < 0 {
		return "", 0, 0
	}
	return name[:at+len(suffix)], shard, serial
}

// Assignment is what a peer needs to start an attempt.
type Assignment struct {
	// Handler is "" for the handler with the job's name.
	Handler        string
	Scheduled      int64
	Attempt, Total int
	Params         string
	// ParamsInRun says that Params is left out, so that a long one is not copied for every shard.
	ParamsInRun      bool
	ShardParam       string
	Cursor           string
	Parent           string
	Timeout          time.Duration
	LogEnd, LogLimit int64
	// padded makes the value too long for Redis to keep the table as a list, which it would search for every ticket.
	padded bool
}

const listpackValueBytes = 64

func (a *Assignment) encode(e *encoder) string {
	e.raw(store.Offered)
	e.flag(a.ParamsInRun)
	e.int(a.Scheduled)
	e.count(a.Attempt)
	e.count(a.Total)
	e.int(int64(a.Timeout))
	e.int(a.LogEnd)
	e.int(a.LogLimit)
	e.text(a.Handler)
	e.text(a.Params)
	e.text(a.ShardParam)
	e.text(a.Cursor)
	e.text(a.Parent)
	padding := 0
	if a.padded {
		padding = max(listpackValueBytes-len(*e), 0)
	}
	e.text(strings.Repeat(" ", padding))
	return e.take()
}

// claimedWith returns the Assignment of a ticket that carries nonce.
func claimedWith(nonce, value string) (Assignment, bool) {
	d := decoder{rest: value}
	d.require(d.raw(len(store.Claimed)) == store.Claimed && d.raw(NonceSize) == nonce)
	d.raw(store.ClaimTimeSize)
	a := Assignment{
		ParamsInRun: d.flag(), Scheduled: d.int(), Attempt: d.count(), Total: d.count(),
		Timeout: time.Duration(d.int()), LogEnd: d.int(), LogLimit: d.int(),
		Handler: d.text(), Params: d.text(), ShardParam: d.text(), Cursor: d.text(), Parent: d.text(),
	}
	return a, !d.bad
}

// Report is all that a peer has to say about an attempt so far.
type Report struct {
	Ticket string
	// Ended is 0 until the handler returns. Outcome is set before that if its context was canceled.
	Started, Ended   int64
	Outcome          Outcome
	Error            string
	Permanent, Stuck bool
	// Cursor counts only if Checkpointed is set.
	Checkpointed     bool
	Cursor, Result   string
	Done, Size       int64
	LogEnd, LogBytes int64
}

func (r *Report) encode(e *encoder) {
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
}

// Append adds the report, but for its Ticket, to packed.
func (r *Report) Append(packed []byte) []byte {
	r.encode((*encoder)(&packed))
	return packed
}

// DecodeReport reads what Append wrote, and reports false if it is unreadable.
func DecodeReport(ticket, record string) (Report, bool) {
	d := decoder{rest: record}
	r := Report{
		Ticket: ticket, Outcome: Outcome(d.byte()), Permanent: d.flag(), Stuck: d.flag(), Checkpointed: d.flag(),
		Started: d.int(), Ended: d.int(), Done: d.int(), Size: d.int(), LogEnd: d.int(), LogBytes: d.int(),
		Error: d.text(), Cursor: d.text(), Result: d.text(),
	}
	return r, !d.bad
}

// readTicket returns what a ticket's value tells of its attempt, and false if that has surely not started.
func readTicket(name, value string) (r Report, claimed bool) {
	if strings.HasPrefix(value, store.Offered) {
		return Report{Ticket: name}, false
	}
	if record, ok := strings.CutPrefix(value, reportedPrefix); ok {
		if r, ok := DecodeReport(name, record); ok {
			return r, true
		}
	}
	d := decoder{rest: value}
	d.raw(len(store.Claimed) + NonceSize)
	started, _ := strconv.ParseInt(d.raw(store.ClaimTimeSize), 10, 64) // 0 if it is unknown
	return Report{Ticket: name, Started: started}, true
}
