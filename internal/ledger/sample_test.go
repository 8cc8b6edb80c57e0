package ledger

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/x/jobkit/internal/store"
	"github.com/x/jobkit/internal/store/memory"
	"github.com/x/jobkit/lock"
)

// sampler makes records in which every stored field is random.
type sampler struct{ *rand.Rand }

func newSampler(seed uint64) sampler { return sampler{rand.New(rand.NewPCG(seed, 0))} }

// forSeeds stops at the first seed that fails, and names it.
func forSeeds(t *testing.T, n uint64, check func(sampler)) {
	t.Helper()
	for seed := range n {
		if check(newSampler(seed)); t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func oneOfThese[T any](s sampler, values ...T) T { return values[s.IntN(len(values))] }

// some returns nil for none, as the decoders do.
func some[T any](s sampler, one func() T) (list []T) {
	for range s.IntN(4) {
		list = append(list, one())
	}
	return list
}

func (s sampler) flag() bool { return s.IntN(2) == 0 }

func (s sampler) int() int64 {
	return oneOfThese(s, 0, math.MinInt64, math.MaxInt64, int64(s.Uint64())>>s.IntN(64), int64(s.Uint64())>>s.IntN(64))
}

func (s sampler) tick() int64 { return oneOfThese(s, 0, maxTick, s.Int64N(maxTick)>>s.IntN(16)) }

func (s sampler) count() int { return int(s.Int32() >> s.IntN(32)) }

// text favors the sizes at which a length prefix grows.
func (s sampler) text() string {
	text := make([]byte, oneOfThese(s, 0, 63, 64, s.IntN(9), s.IntN(9), s.IntN(200)))
	for i := range text {
		text[i] = byte(s.Uint32())
	}
	return string(text)
}

func (s sampler) outcome() Outcome {
	return oneOfThese(s, 0, AttemptSucceeded, AttemptFailed, AttemptTimedOut, AttemptCanceled, AttemptLost, AttemptHandedBack, AttemptDeclined)
}

func (s sampler) definition() Definition {
	return Definition{Declared: s.text(), Override: s.text(), Handler: s.text(), Paused: s.flag(), Dormant: s.flag(), tail: s.text()}
}

func (s sampler) standing() Standing {
	return Standing{
		Next: s.tick(), LastSuccess: Landmark{s.int(), s.text()}, LastFailure: Landmark{s.int(), s.text()},
		Outcomes: s.text(), Trouble: s.text(), OpenRuns: some(s, func() string { return strconv.Itoa(s.count()) }),
		version: ascending(s.Int64()), last: s.tick(), armed: s.flag(), wake: s.int(), idle: s.int(), untrimmed: s.count(), tail: s.text(),
	}
}

func (s sampler) task() Task {
	t := Task{
		State: oneOfThese(s, Queued, Running, Succeeded, Failed, Canceled), Peer: s.text(), PeerName: s.text(), Home: s.text(),
		Param: s.text(), Cursor: s.text(), Result: s.text(), Done: s.int(), Size: s.int(), NotBefore: s.int(), Stuck: s.flag(),
		serial: s.int(), stopped: s.flag(), starts: s.count(), failures: s.count(), losses: s.count(),
		logEnd: s.int(), logBytes: s.int(), tail: s.text(),
		Attempts: some(s, func() Attempt {
			return Attempt{Number: s.count(), Peer: s.text(), Started: s.int(), Ended: s.int(), Outcome: s.outcome(), Error: s.text(), tail: s.text()}
		}),
	}
	t.recorded = len(t.Attempts) > 0 && s.flag()
	return t
}

const sampleRunID = "job@1"

func (s sampler) run(shards int) *Run {
	r := &Run{
		ID: sampleRunID, State: oneOfThese(s, append(FinalStates[:], Queued, Running)...), Cause: oneOfThese(s, ByTick, ByMisfire, ByHand, ByParent),
		Order: s.int(), Scheduled: s.int(), Started: s.int(), Ended: s.int(), Reason: s.text(), Params: s.text(), Pin: s.text(),
		Parent: s.text(), Children: some(s, s.text), MissedTicks: s.int(), Total: shards,
		ownParams: s.flag(), listed: s.flag(), admitted: s.flag(), unusual: s.flag(), logged: s.flag(),
		depth: s.count(), bytes: s.int(), tail: s.text(),
	}
	for range shards {
		r.Tasks = append(r.Tasks, s.task())
	}
	r.indexedUnusual = r.unusual
	r.recount()
	return r
}

func (s sampler) assignment() Assignment {
	return Assignment{
		Handler: s.text(), Scheduled: s.int(), Attempt: s.count(), Total: s.count(), Params: s.text(), ParamsInRun: s.flag(),
		ShardParam: s.text(), Cursor: s.text(), Parent: s.text(), Timeout: time.Duration(s.int()), LogEnd: s.int(), LogLimit: s.int(),
	}
}

func (s sampler) report() Report {
	return Report{
		Ticket: s.text(), Started: s.int(), Ended: s.int(), Outcome: s.outcome(), Error: s.text(), Permanent: s.flag(), Stuck: s.flag(),
		Checkpointed: s.flag(), Cursor: s.text(), Result: s.text(), Done: s.int(), Size: s.int(), LogEnd: s.int(), LogBytes: s.int(),
	}
}

func (s sampler) note() Note {
	return Note{
		Kind:    oneOfThese(s, NoteReports, NoteTriggered, NoteChanged, NoteHold, NotePeers),
		Subject: s.text(), Reports: append([]Report{}, some(s, s.report)...),
	}
}

func encodeStanding(s Standing) string {
	var open []*Run
	for _, suffix := range s.OpenRuns {
		open = append(open, &Run{ID: runID("job", suffix)})
	}
	return s.encode(new(encoder), open)
}

func encodeTask(t Task) string {
	var e encoder
	t.encode(&e)
	return e.take()
}

func encodeReport(r Report) string {
	var e encoder
	r.encode(&e)
	return e.take()
}

func newLedger() *Ledger {
	return &Ledger{
		Store: memory.New(lock.Memory().Holder, time.Now), Plans: NewPlans(), MisfireAfter: time.Minute, Emit: func(Event) {},
		Retention: Retention{Runs: 100, Age: time.Hour, LogBytes: 1 << 20, Bytes: 1 << 30},
	}
}

// apply runs a batch that must be applied.
func apply(t *testing.T, l *Ledger, b *store.Batch) {
	t.Helper()
	reply, err := l.Do(t.Context(), b)
	require.NoError(t, err)
	require.Equal(t, store.Applied, reply.Status)
}

func put(t *testing.T, l *Ledger, table store.Table, field, value string) {
	t.Helper()
	var b store.Batch
	b.Put(table, field, value)
	apply(t, l, &b)
}
