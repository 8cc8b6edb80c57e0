package ledger

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit/internal/store"
)

const sampleNonce = "12345678"

func claimedTicket(a Assignment) string {
	return store.Claimed + sampleNonce + strings.Repeat("1", store.ClaimTimeSize) + a.encode(new(encoder))[len(store.Offered):]
}

// rewriters decode a record of each kind and, if it is readable, encode it again.
var rewriters = map[string]func(record string) (again string, readable bool){
	"definition": func(record string) (string, bool) {
		var def Definition
		err := def.decode(record)
		return def.encode(new(encoder)), err == nil
	},
	"standing": func(record string) (string, bool) {
		var s Standing
		err := s.decode(record)
		return encodeStanding(s), err == nil
	},
	"run": func(record string) (string, bool) {
		r, err := decodeRun(sampleRunID, record)
		if err != nil {
			return "", false
		}
		return r.encode(new(encoder)), true
	},
	"task": func(record string) (string, bool) {
		var t Task
		err := t.decode(record)
		return encodeTask(t), err == nil
	},
	"note": func(record string) (string, bool) {
		n := DecodeNote(record)
		return n.encode(), n.Kind != 0
	},
	"report": func(record string) (string, bool) {
		r, ok := DecodeReport("", record)
		return encodeReport(r), ok
	},
	"ticket": func(record string) (string, bool) {
		a, ok := claimedWith(sampleNonce, record)
		return claimedTicket(a), ok
	},
}

// records returns one of each kind in rewriters, with no tail.
func (s sampler) records() map[string]string {
	definition, standing, run, task := s.definition(), s.standing(), s.run(s.IntN(3)), s.task()
	definition.tail, standing.tail, run.tail, task.tail = "", "", "", ""
	ticket := claimedTicket(s.assignment())
	return map[string]string{
		"definition": definition.encode(new(encoder)), "standing": encodeStanding(standing), "run": run.encode(new(encoder)),
		"task": encodeTask(task), "note": s.note().encode(), "report": encodeReport(s.report()),
		"ticket": ticket[:len(ticket)-1], // its padding is never read
	}
}

func TestRecordThatIsCutShortIsUnreadable(t *testing.T) {
	forSeeds(t, 5, func(s sampler) {
		for kind, record := range s.records() {
			for size := range len(record) + 1 {
				_, readable := rewriters[kind](record[:size])
				require.Equal(t, size == len(record), readable, "%d of the %d bytes of a %s", size, len(record), kind)
			}
		}
	})
}

func TestCursorThatIsAgesOffIsUnreadable(t *testing.T) {
	for _, s := range []Standing{{Next: -1}, {Next: maxTick + 1}, {last: -1}, {last: maxTick + 1}} {
		s.version = ascending(1)
		assert.ErrorIs(t, decodeJob("job", "", encodeStanding(s), NewPlans()).Broken, errUnreadable, "%+v", s)
	}
}

func FuzzDecoders(f *testing.F) {
	const hugeLength = "\xfe\xff\xff\xff\x0f"
	for seed := range uint64(3) {
		for _, record := range newSampler(seed).records() {
			f.Add(record)
			f.Add(record[:len(record)/2] + hugeLength + record[len(record)/2:])
		}
	}
	for _, record := range []string{
		"", "c", "c!", "o", "r\x00" + hugeLength, "r\x01", strings.Repeat("\xff", 40), "job@1#-1#z", "#0#0", "@", "null", "[]",
		`{"schedule":{"kind":"cron","cron":"TZ=UTC"}}`, `{"backoff":{"min":-1},"then":null,"workers":"x"}`,
	} {
		f.Add(record)
	}
	plans := NewPlans()
	f.Fuzz(func(t *testing.T, record string) {
		for kind, rewrite := range rewriters {
			if once, readable := rewrite(record); readable {
				twice, readable := rewrite(once)
				require.True(t, readable, "a %s that was read cannot be read back", kind)
				require.Equal(t, once, twice, kind)
			}
		}
		_, claimed := readTicket(record, record)
		assert.Equal(t, !strings.HasPrefix(record, store.Offered), claimed, "an unreadable ticket may have started")
		run, shard := SplitTicket(record)
		assert.True(t, strings.HasPrefix(record, run) && shard >= 0)
		assert.Len(t, appendVictims(nil, "job", []string{record}), 1)
		assert.NotNil(t, decodeJob("job", record, record, plans).Plan)
		assert.NotNil(t, plans.Of(record, record))
		presence := DecodePresence(record)
		assert.Equal(t, presence, DecodePresence(presence.Encode()))
	})
}

// onePeer is a World whose only peer declares every job, and has room for all.
type onePeer struct{ spec string }

func (w onePeer) Declaration(string) (string, int64, bool) { return w.spec, 0, true }
func (onePeer) Homes(*Job, string) []string                { return []string{"peer"} }
func (onePeer) Place(*Job, *Run, *Task) (Seat, Obstacle)   { return Seat{"peer", "peer"}, NoObstacle }
func (onePeer) Movable(*Job, *Run, *Task) bool             { return true }
func (onePeer) Count(string, int)                          {}

// A damaged record can be readable and still make no sense. The leader must neither panic nor hang on it.
func FuzzRulesOnDamagedRecords(f *testing.F) {
	for seed := range uint64(40) {
		s := newSampler(seed)
		spec := oneOfThese(s, `{"schedule":{"kind":"every","interval":1000000000},"jitter":5000000,"misfire":"all"}`,
			`{"schedule":{"kind":"cron","cron":"0 3 * * *"},"overlap":"replace"}`, `{"schedule":{"kind":"delay","interval":1000000000},"then":["a"]}`)
		standing := s.standing()
		standing.idle = oneOfThese(s, 0, 0, 0, standing.idle) // or nearly every job would just expire
		f.Add(spec, encodeStanding(standing), s.run(s.IntN(2)).encode(new(encoder)), encodeReport(s.report()))
	}
	l := newLedger()
	f.Fuzz(func(t *testing.T, spec, standing, run, report string) {
		j := decodeJob("job", (&Definition{Declared: spec}).encode(new(encoder)), standing, l.Plans)
		if j.Broken != nil {
			return
		}
		c := l.NewChange()
		c.World = onePeer{spec}
		if r, err := decodeRun(sampleRunID, run); err == nil && r.Total <= 1 {
			j.addLoaded(r)
			if r.held > 0 {
				task := r.Tasks[0]
				if report, ok := DecodeReport(ticketName(r.ID, 0, task.serial), report); ok {
					j.Settle(c, task.Peer, &report)
				}
				j.Recall(c, &Audit{Peer: task.Peer, Gone: "it crashed"})
			}
		}
		j.Advance(c, 3)
		j.Save(c)
		held := 0
		for _, r := range j.runs {
			for _, task := range r.Tasks {
				if task.Peer != "" {
					held++
				}
			}
		}
		assert.Equal(t, held, j.Held.Of("peer"))
		assert.Equal(t, held, j.tickets, "the lost peer's ticket is no longer counted")
	})
}

func TestUnreadableCatalogIsNoCatalog(t *testing.T) {
	l := newLedger()
	catalog, err := NewCatalog(map[string]string{"job": "{}"})
	require.NoError(t, err)
	for _, record := range []string{"garbage", catalog.packed[:len(catalog.packed)/2]} {
		put(t, l, catalogTable, "hash", record)
		loaded, err := l.LoadCatalog(t.Context(), "hash")
		assert.NoError(t, err)
		assert.Nil(t, loaded)
	}
	for _, position := range []int{-1, 1} {
		_, declared := (&Catalog{Jobs: map[string]int{"job": position}, Specs: []string{"{}"}}).Spec("job")
		assert.False(t, declared)
	}
}
