package ledger

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit/internal/store"
)

// These tests play a later release, which has appended fields and added options.

func loadJob(t *testing.T, l *Ledger) *Job {
	t.Helper()
	jobs, err := l.Load(t.Context(), []string{"job"})
	require.NoError(t, err)
	require.NoError(t, jobs[0].Broken)
	return jobs[0]
}

// appendField adds to a stored record as bytes, so that the test does not rest on the encoder keeping tails.
func appendField(t *testing.T, l *Ledger, table store.Table, field, tail string) {
	t.Helper()
	records, err := l.get(t.Context(), table, []string{field})
	require.NoError(t, err)
	require.NotEmpty(t, records[0])
	put(t, l, table, field, records[0]+tail)
}

func TestUnknownFieldsOfAJobSurviveRewrites(t *testing.T) {
	l, ctx := newLedger(), t.Context()
	require.NoError(t, l.Define(ctx, "job", "handler", "{}"))
	appendField(t, l, definitionTable, "job", "\x00of the definition")
	appendField(t, l, standingTable, "job", "\xffof the standing")
	before := loadJob(t, l)

	require.NoError(t, l.SetPaused(ctx, "job", true))
	require.NoError(t, l.Override(ctx, "job", `{"retries":1}`))
	require.NoError(t, l.Define(ctx, "job", "another", `{"retries":2}`))
	j := loadJob(t, l)
	assert.NotEqual(t, before.version, j.version)
	assert.Equal(t, Definition{Declared: `{"retries":2}`, Override: `{"retries":1}`, Handler: "another", Paused: true, tail: "\x00of the definition"}, j.Definition)
	assert.Equal(t, "\xffof the standing", j.Standing.tail)
}

func TestUnknownFieldsOfARunSurviveRewrites(t *testing.T) {
	for _, shards := range []int{1, 2} {
		t.Run(strconv.Itoa(shards), func(t *testing.T) {
			l, ctx := newLedger(), t.Context()
			require.NoError(t, l.Define(ctx, "job", "handler", "{}"))
			task := Task{State: Failed, starts: 1, Attempts: []Attempt{{Number: 1, Outcome: AttemptFailed, tail: "of the attempt"}}, tail: "of the task"}
			put(t, l, runTable, sampleRunID, (&Run{State: Failed, Total: shards, Tasks: []Task{task}}).encode(new(encoder)))
			put(t, l, taskTable(sampleRunID), "0", encodeTask(task))
			appendField(t, l, runTable, sampleRunID, "of the run")

			require.NoError(t, l.Retry(ctx, sampleRunID))
			require.NoError(t, l.Cancel(ctx, sampleRunID, false))
			runs, err := l.LoadRuns(ctx, []string{sampleRunID})
			require.NoError(t, err)
			r := runs[0]
			assert.Equal(t, [2]State{Canceled, Queued}, [2]State{r.State, r.Tasks[0].State}, "both records were rewritten")
			assert.Equal(t, [3]string{"of the run", "of the task", "of the attempt"}, [3]string{r.tail, r.Tasks[0].tail, r.Tasks[0].Attempts[0].tail})
		})
	}
}

func TestUnknownFieldsOfMessagesAreIgnored(t *testing.T) {
	forSeeds(t, 50, func(s sampler) {
		want := s.note()
		var e encoder
		e.byte(byte(want.Kind))
		e.text(want.Subject)
		e.count(len(want.Reports))
		for _, report := range want.Reports {
			e.text(report.Ticket)
			e.text(encodeReport(report) + s.text())
		}
		assert.Equal(t, want, DecodeNote(e.take()+s.text()))

		assignment := s.assignment()
		got, won := claimedWith(sampleNonce, claimedTicket(assignment)+s.text())
		assert.True(t, won)
		assert.Equal(t, assignment, got)
	})
	assert.Equal(t, Presence{Name: "a", Workers: 2}, DecodePresence(`{"name":"a","region":{"id":1},"workers":2}`))
}

func TestUnknownOptionsAreIgnoredAndSurviveRewrites(t *testing.T) {
	const (
		declared = `{"priority":{"class":"high"},"retries":2,"schedule":{"kind":"every","interval":3600000000000,"phase":7}}`
		override = `{"maxQueue":5,"tags":["a"]}`
	)
	l, ctx := newLedger(), t.Context()
	require.NoError(t, l.Introduce(ctx, "job", declared))
	require.NoError(t, l.Override(ctx, "job", override))
	require.NoError(t, l.SetPaused(ctx, "job", true))
	require.NoError(t, l.SetPaused(ctx, "job", false))

	// A leader of this release then follows a deploy, and back.
	for _, spec := range []string{"{}", declared} {
		j, c := loadJob(t, l), l.NewChange()
		c.World = onePeer{spec}
		j.Advance(c, 1)
		j.Save(c)
		apply(t, l, c.Seal())
		assert.Equal(t, Definition{Declared: spec, Override: override}, loadJob(t, l).Definition)
	}
	j := loadJob(t, l)
	require.NoError(t, j.Plan.Err)
	assert.Equal(t, [2]int{2, 5}, [2]int{j.Plan.Retries, j.Plan.MaxQueue})
	assert.Positive(t, j.Next)
}

func TestUnknownValueOfAKnownOptionIsReportedAndNotGuessed(t *testing.T) {
	for _, spec := range []string{
		`{"schedule":{"kind":"lunar"}}`, `{"placement":{"kind":"lunar"}}`, `{"placement":{"kind":"route","route":"lunar"}}`,
		`{"overlap":"lunar"}`, `{"misfire":"lunar"}`,
	} {
		assert.ErrorContains(t, NewPlans().Of(spec, "").Err, "lunar", spec)
	}
}
