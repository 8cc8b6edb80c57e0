package ledger

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit/internal/store"
)

const seeds = 200

func TestDefinitionRoundTrips(t *testing.T) {
	forSeeds(t, seeds, func(s sampler) {
		want, got := s.definition(), s.definition()
		assert.NoError(t, got.decode(want.encode(new(encoder))))
		assert.Equal(t, want, got)
	})
}

func TestStandingRoundTrips(t *testing.T) {
	forSeeds(t, seeds, func(s sampler) {
		want, got := s.standing(), s.standing()
		record := encodeStanding(want)
		assert.NoError(t, got.decode(record))
		assert.Equal(t, want, got)
		assert.Equal(t, want.version, record[:versionSize], "a save expects the version as a prefix")
	})
}

func TestRunRoundTripsWithItsTasks(t *testing.T) {
	forSeeds(t, seeds, func(s sampler) {
		l, want := newLedger(), s.run(s.IntN(4))
		c := l.NewChange()
		for shard := range want.Tasks {
			want.touch(shard)
		}
		want.dirty = true
		c.saveRun(want)
		want.dirtyTasks = nil
		apply(t, l, c.Seal())

		got, err := l.LoadRuns(t.Context(), []string{want.ID, "job@2"})
		assert.NoError(t, err)
		assert.Equal(t, []*Run{want, nil}, got)
		state, err := l.RunState(t.Context(), want.ID)
		assert.NoError(t, err)
		assert.Equal(t, want.State, state)
	})
}

func TestTasksThatWereNeverStoredAreQueued(t *testing.T) {
	r := &Run{Total: 3}
	require.NoError(t, r.decodeTasks([]string{"1", encodeTask(Task{State: Succeeded})}))
	assert.Equal(t, []Task{{State: Queued}, {State: Succeeded}, {State: Queued}}, r.Tasks)
	assert.Equal(t, 2, r.unfinished)
	for _, shard := range []string{"3", "-1", "", "one"} {
		assert.ErrorIs(t, r.decodeTasks([]string{shard, encodeTask(Task{State: Queued})}), errUnreadable, shard)
	}
}

func TestTicketRoundTripsThroughItsThreeForms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		forSeeds(t, seeds, func(s sampler) {
			l, name, want := newLedger(), ticketName(sampleRunID, 0, 1), s.assignment()
			read := func() (Report, bool) {
				tickets, err := l.Tickets(t.Context(), "peer")
				require.NoError(t, err)
				return readTicket(name, tickets[name])
			}
			claim := func(nonce string) Claim {
				claims, err := l.Claim(t.Context(), "peer", nonce, []string{name})
				require.NoError(t, err)
				return claims[0]
			}
			put(t, l, runTable, sampleRunID, (&Run{State: Running, Params: want.Params}).encode(new(encoder)))
			offer := want
			offer.padded = s.flag()
			put(t, l, ticketTable("peer"), name, offer.encode(new(encoder)))
			_, claimed := read()
			assert.False(t, claimed)

			for range 2 {
				assert.Equal(t, Claim{Assignment: want, Won: true, Exists: true}, claim("nonce-01"))
			}
			started := Report{Ticket: name, Started: time.Now().UnixMilli()}
			assert.Equal(t, Claim{Exists: true, Last: &started}, claim("nonce-02"))

			report := s.report()
			report.Ticket, report.Ended = name, 0
			apply(t, l, UpdateBatch("peer", []Update{{Report: report}}))
			got, claimed := read()
			assert.True(t, claimed)
			assert.Equal(t, report, got)
		})
	})
}

func TestTicketNameRoundTripsWhateverTheJobIsCalled(t *testing.T) {
	for _, job := range []string{"job", "a@b", "a#1#2", "a@1#2#3", "@", "#", "同步 {用户}"} {
		forSeeds(t, 20, func(s sampler) {
			id, shard, serial := oneOfThese(s, tickID(job, s.Int64()), manualID(job)), s.IntN(MaxShards), s.int()
			gotID, gotShard, gotSerial := splitTicket(ticketName(id, shard, serial))
			assert.Equal(t, id, gotID)
			assert.Equal(t, shard, gotShard)
			assert.Equal(t, serial, gotSerial)
			assert.Equal(t, job, JobOf(id))
		})
	}
}

func TestNoteRoundTrips(t *testing.T) {
	forSeeds(t, seeds, func(s sampler) {
		want := s.note()
		assert.Equal(t, want, DecodeNote(want.encode()))
	})
}

func TestLogLinesRoundTripInOrderAndApartByShard(t *testing.T) {
	forSeeds(t, 50, func(s sampler) {
		l := newLedger()
		put(t, l, runTable, sampleRunID, s.run(300).encode(new(encoder)))
		want := map[int][]LogLine{}
		for _, shard := range []int{0, 1, 256} {
			u := Update{Report: Report{Ticket: ticketName(sampleRunID, shard, 1)}}
			u.Lines = some(s, func() LogLine {
				line := LogLine{Time: s.int(), Level: s.IntN(20) - 8, Attempt: s.count(), Text: s.text()}
				u.LogEnd += line.Cost()
				line.End, u.LogBytes = u.LogEnd, u.LogEnd
				return line
			})
			var b store.Batch
			putLines(&b, new(encoder), &u)
			apply(t, l, &b)
			want[shard] = u.Lines
		}
		for shard, lines := range want {
			got, _, err := l.Logs(t.Context(), sampleRunID, shard, 0)
			assert.NoError(t, err)
			assert.Equal(t, lines, got)
		}
	})
}

func TestCatalogRoundTripsAndIsNamedByItsContent(t *testing.T) {
	forSeeds(t, 20, func(s sampler) {
		l, specs := newLedger(), map[string]string{}
		for i := range s.IntN(30) {
			specs["任务 <"+strconv.Itoa(i)+">"] = `{"retries":` + strconv.Itoa(s.IntN(3)) + "}"
		}
		catalog, err := NewCatalog(specs)
		require.NoError(t, err)
		_, err = l.Publish(t.Context(), catalog, "")
		require.NoError(t, err)
		loaded, err := l.LoadCatalog(t.Context(), catalog.Hash)
		require.NoError(t, err)
		got := map[string]string{}
		for job := range loaded.Jobs {
			got[job], _ = loaded.Spec(job)
		}
		assert.Equal(t, specs, got)

		same, _ := NewCatalog(got)
		got["one more"] = "{}"
		other, _ := NewCatalog(got)
		assert.Equal(t, catalog.Hash, same.Hash)
		assert.NotEqual(t, catalog.Hash, other.Hash)
	})
}

func TestPresenceAndStatusRoundTrip(t *testing.T) {
	forSeeds(t, 50, func(s sampler) {
		word := func() string { return strings.ToValidUTF8(s.text(), "字") }
		presence := Presence{
			Name: word(), Addr: word(), Catalog: word(), Workers: s.count(), Running: s.count(),
			Draining: s.flag(), Reached: s.flag(), Skew: time.Duration(s.int()),
		}
		assert.Equal(t, presence, DecodePresence(presence.Encode()))

		l, status := newLedger(), Status{Problems: map[string]string{word(): word()}, Lag: time.Duration(s.int())}
		var b store.Batch
		PutStatus(&b, status.Encode())
		apply(t, l, &b)
		got, err := l.Status(t.Context())
		assert.NoError(t, err)
		assert.Equal(t, status, got)
	})
}

func TestEveryOptionOfASpecReachesThePlanAndAnOverrideReplacesIt(t *testing.T) {
	options := func(s sampler) Options {
		duration := func() time.Duration { return time.Duration(10+s.IntN(1000)) * time.Millisecond }
		return Options{
			AppZone: "UTC", Zone: oneOfThese(s, "", "Asia/Shanghai"), Jitter: oneOfThese(s, 0, duration()), Timeout: oneOfThese(s, 0, duration()),
			When: oneOfThese(s, When{}, When{Kind: WhenCron, Cron: "@daily"}, When{Kind: WhenEvery, Interval: duration()}, When{Kind: WhenAt, At: 1}),
			Where: oneOfThese(s, Where{Kind: WhereRoute, Route: "first"}, Where{Kind: WhereShards, Shards: 3},
				Where{Kind: WhereShardParams, Params: []string{"<a>", ""}}, Where{Kind: WhereShardParams, Params: []string{"北"}}),
			Misfire: oneOfThese(s, MisfireSkip, MisfireAll), Overlap: oneOfThese(s, OverlapSkip, OverlapAllow),
			MaxParallel: s.IntN(3), MaxQueue: s.IntN(3), Retries: s.IntN(3), Backoff: Backoff{oneOfThese(s, 0, duration()), time.Hour},
			AtMostOnce: s.flag(), Params: strings.ToValidUTF8(s.text(), "字"), Then: oneOfThese(s, []string{}, []string{"a"}, []string{"b", "c"}),
		}
	}
	encode := func(o Options) string {
		spec, err := Spec{
			When: &o.When, Zone: &o.Zone, Jitter: &o.Jitter, Misfire: &o.Misfire, Where: &o.Where, MaxParallel: &o.MaxParallel, Overlap: &o.Overlap,
			MaxQueue: &o.MaxQueue, Timeout: &o.Timeout, Retries: &o.Retries, Backoff: &o.Backoff, AtMostOnce: &o.AtMostOnce, Params: &o.Params, Then: &o.Then,
		}.Encode()
		require.NoError(t, err)
		return InZone(spec, o.AppZone)
	}
	plans := NewPlans()
	forSeeds(t, seeds, func(s sampler) {
		declared, override := options(s), options(s)
		plan := plans.Of(encode(declared), "")
		assert.NoError(t, plan.Err)
		assert.Equal(t, override, plans.Of(encode(declared), encode(override)).Options)
		assert.Equal(t, declared, plan.Options)
	})
}

func TestNestedRecordOfAnySizeKeepsItsNeighbors(t *testing.T) {
	for _, size := range []int{0, 1, 63, 64, 8191, 8192, 1<<20 - 1, 1 << 20} {
		inner := strings.Repeat("0123456789", size/10+1)[:size]
		var e encoder
		e.text("before")
		e.nested(func() { e.raw(inner) })
		e.text("after")
		d := decoder{rest: e.take()}
		assert.Equal(t, [3]string{"before", inner, "after"}, [3]string{d.text(), d.text(), d.text()}, "size %d", size)
		assert.Equal(t, decoder{}, d)
	}
}

func TestSortKeysOrderAsTheirNumbers(t *testing.T) {
	forSeeds(t, seeds, func(s sampler) {
		low := s.Int64N(1<<62) >> s.IntN(62)
		high := low + 1 + s.Int64N(1<<61)>>s.IntN(62)
		assert.Less(t, ascending(low), ascending(high))
		assert.Greater(t, descending(low), descending(high))
		assert.Equal(t, low, sortKeyValue(ascending(low)+"member"))
	})
}
