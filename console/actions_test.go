package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
	"github.com/x/jobkit/internal/testing/testcluster"
)

func fail(context.Context, *jobkit.Task) error { return errors.New("no") }

// changes returns the actions in the change log, oldest first, but for deploys.
func (s *site) changes() []string {
	all := each(testcluster.Collect(s.t, s.Changes(s.t.Context(), jobkit.ChangeFilter{})), func(c jobkit.Change) string { return c.Action })
	slices.Reverse(all)
	return slices.DeleteFunc(all, func(action string) bool { return action == "deploy" })
}

// Without JavaScript, a double click sends a form twice.
func TestAFormThatIsSentTwiceActsOnce(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *site) {
		s.Config.Mux.Limit("db", 2)
		s.Handle("job", block)
		s.Start("a", "b")
		s.Job("job")
		twice := func(action string, form url.Values) string {
			t.Helper()
			s.submit(action, form)
			page := s.submit(action, form)
			assert.NotContains(t, page, "Nothing was done", action)
			return page
		}
		twice("trigger", s.ask("trigger", "job"))
		require.Len(t, s.History("job"), 1)
		run := s.get(runLink(s.History("job")[0].ID))
		twice("retry", directForm(twice("cancel", directForm(run, "cancel")), "retry"))
		twice("resume", directForm(twice("pause", s.ask("pause", "job")), "resume"))
		twice("release", directForm(twice("hold", s.ask("hold", "job")), "release"))
		twice("save", s.edit("edit?name=job", "retries", "2"))
		twice("reset", s.ask("reset", "job"))
		twice("save", s.edit("new", "job", "made", "handler", "job", "when", ""))
		twice("save", s.edit("edit?name=made", "retries", "2"))
		twice("remove", s.ask("remove", "made"))
		twice("hold-app", s.edit("ask?action=hold-app"))
		twice("release-app", s.edit("ask?action=release-app"))
		twice("uncordon", directForm(twice("cordon", s.edit("ask?action=cordon&peer=b")), "uncordon"))
		twice("limit", s.edit("ask?action=limit&limit=db", "size", "5"))
		assert.Equal(t, strings.Fields(`trigger cancel retry pause resume hold release override override define define remove
			hold-app release-app cordon uncordon limit`), s.changes())
	})
}

func TestARepeatDoesNotReachLaterRuns(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *site) {
		s.Handle("job", fail, jobkit.Cron("0 3 * * *"))
		s.Start("a")
		later := jobkit.WithTime(time.Now().Add(time.Hour))
		first := s.Fire("job", later)
		form := s.ask("cancel-queued", "job")
		assert.Contains(t, s.submit("cancel-queued", form), "Waiting runs canceled: 1.")
		second := s.Fire("job", later)
		again := s.expect(409, "POST", "cancel-queued", form.Encode())
		assert.Equal(t, []jobkit.State{"canceled", "queued"}, []jobkit.State{s.Record(first).State, s.Record(second).State})
		s.submit("cancel-queued", formIn(again))
		assert.Equal(t, jobkit.StateCanceled, s.Record(second).State)

		form = s.ask("backfill", "job", "from", "1999-12-31T00:00")
		s.submit("backfill", form)
		time.Sleep(5 * time.Second)
		s.expect(409, "POST", "backfill", form.Encode())
		assert.Equal(t, []string{"cancel-queued", "cancel-queued", "backfill"}, s.changes())
	})
}

func TestAStaleFormChangesNothing(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *site) {
		ctx := t.Context()
		s.Config.Mux.Limit("db", 2)
		s.Handle("job", fail, jobkit.Params("old"))
		s.Start("a")
		id := s.Ended(s.Fire("job")).ID

		retry := directForm(s.get(runLink(id)), "retry")
		require.NoError(t, s.Retry(ctx, id))
		s.Ended(id)
		assert.Contains(t, s.submit("retry", retry), "Nothing was done")
		assert.Len(t, s.Ended(id).Tasks[0].Attempts, 2)

		trigger := s.ask("trigger", "job", "peer", "a")
		require.NoError(t, s.Override(ctx, "job", jobkit.Params("new")))
		trigger = formIn(s.expect(409, "POST", "trigger", trigger.Encode()))
		assert.Equal(t, []string{"new", "a"}, []string{trigger.Get("params"), trigger.Get("peer")})
		assert.Len(t, s.History("job"), 1)

		require.NoError(t, s.Hold(ctx, "job"))
		s.submit("trigger", s.ask("trigger", "job"))
		release := directForm(s.get("job?name=job"), "release")
		require.NoError(t, s.Override(ctx, "job", jobkit.Params("newer")))
		assert.Contains(t, s.submit("release", release), "Nothing was done")
		require.NoError(t, s.Release(ctx, "job"))
		assert.Equal(t, "new", s.Ended(s.History("job")[1].ID).Params, "what was shown runs")

		require.NoError(t, s.HoldApp(ctx))
		releaseApp := s.edit("ask?action=release-app", "note", "mine")
		require.NoError(t, errors.Join(s.ReleaseApp(ctx), s.HoldApp(ctx)))
		assert.Equal(t, "mine", formIn(s.expect(409, "POST", "release-app", releaseApp.Encode())).Get("note"))

		resize := s.edit("ask?action=limit&limit=db", "size", "3")
		require.NoError(t, s.OverrideLimit(ctx, "db", 9))
		s.expect(409, "POST", "limit", resize.Encode())

		require.NoError(t, s.Define(ctx, "made", "job"))
		pause := s.ask("pause", "made")
		require.NoError(t, s.Remove(ctx, "made"))
		assert.Contains(t, s.submit("pause", pause), "no longer there")
	})
}

func TestANoticeIsShownOnlyWhileItIsTrue(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *site) {
		s.Handle("job", succeed)
		s.Start("a")
		s.Job("job")
		landing := s.send("POST", "pause", s.ask("pause", "job").Encode()).Header().Get("Location")
		assert.Contains(t, s.get(landing), "Paused. Runs")
		assert.Contains(t, s.follow("ask?action=pause&job=job"), "Nothing was done")
		require.NoError(t, s.Resume(t.Context(), "job"))
		assert.NotContains(t, s.get(landing), "Paused. Runs")
	})
}

func TestPromptFaultsStandByTheirFields(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *site) {
		s.Config.Mux.Limit("db", 2)
		s.Handle("job", succeed, jobkit.Every(time.Hour))
		s.Start("a")
		s.Job("job")
		for _, c := range []struct {
			action string
			form   url.Values
			want   []string
		}{
			{"trigger", s.ask("trigger", "job", "params", "kept", "time", "noon"), []string{"time"}},
			{"trigger", s.ask("trigger", "job", "params", strings.Repeat("x", 70_000)), []string{"params"}},
			{"backfill", s.ask("backfill", "job", "until", "soon", "note", "kept"), []string{"from", "until"}},
			{"limit", s.edit("ask?action=limit&limit=db", "size", "0"), []string{"size"}},
		} {
			page := s.expect(400, "POST", c.action, c.form.Encode())
			assert.Equal(t, c.want, find(page, `id="(\w+)-problem"`), c.action)
			assert.Equal(t, c.form, formIn(page), c.action)
		}
		assert.Empty(t, s.changes())
	})
}

func TestTheChangeLogNamesTheActorAndTheNote(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *site) {
		s.Handle("job", succeed)
		s.Start("a")
		s.Job("job")
		time.Sleep(time.Millisecond) // changes that two processes make at one instant are in no order
		s.submit("pause", s.ask("pause", "job", "note", " <b>incident</b> "))
		s.submit("save", s.edit("edit?name=job", "retries", "2", "note", "flaky"))
		for _, actor := range []string{"", "安"} {
			h := Handler(s.Scheduler, Options{Authorize: BasicAuth("ops", "secret"), Logger: slog.New(slog.DiscardHandler), Actor: func(*http.Request) string { return actor }})
			r := httptest.NewRequest(http.MethodPost, "/api/trigger", strings.NewReader(`{"job": "job", "note": "by script"}`))
			r.SetBasicAuth("ops", "secret")
			require.Equal(t, http.StatusOK, serve(h, r).Code)
		}
		answer := parse[changesJSON](t, s.get("api/changes?job=job&limit=3"))
		older := parse[changesJSON](t, s.get("api/changes?job=job&limit=1&after="+url.QueryEscape(answer.After)))
		assert.Equal(t, []string{"trigger 安 by script", "trigger ops by script", "override console flaky", "pause console <b>incident</b>"},
			each(append(answer.Changes, older.Changes...), func(c changeJSON) string { return fmt.Sprint(c.Action, " ", c.Actor, " ", c.Note) }))
		for _, link := range []string{"changes", "changes?job=job", "job?name=job"} {
			assert.Contains(t, s.get(link), "<q>&lt;b&gt;incident&lt;/b&gt;</q>", link)
		}
	})
}

func TestEveryPageHasABannerWhileTheAppIsHeld(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *site) {
		s.Handle("job", succeed, jobkit.Every(time.Second))
		s.Start("a")
		pages := []string{"./", "jobs", "runs", "fleet", "changes", "new", "job?name=job", "edit?name=job", "ask?action=pause&job=job", "nothing", runLink(s.Fire("job"))}
		s.post("api/hold-app", `{"note": "moving the database"}`)
		time.Sleep(20*time.Second + time.Millisecond)
		for _, link := range pages {
			page := text(s.send("GET", link, "").Body.String())
			assert.Contains(t, page, "The app is held: nothing starts. Held by console, 20 s ago. moving the database", link)
			assert.NotRegexp(t, "Overdue|Nothing needs attention", page, link)
		}
		assert.Contains(t, text(s.get("job?name=job")), "Next run On release Last success")
		assert.True(t, parse[statsJSON](t, s.get("api/stats")).Held)
		s.post("api/release-app", `{}`)
		assert.NotContains(t, s.get("./"), "The app is held")
	})
}

func TestFleet(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *site) {
		s.Config.Mux.Limit("db", 1)
		s.Handle("job", block, jobkit.Uses("db"), jobkit.Needs("eu"), jobkit.OnOverlap(jobkit.OverlapAllow))
		s.Start("a")
		s.StartWith("b", func(c *jobkit.Config) { c.Tags, c.NoLead = []string{"gpu", "eu"}, true })
		for range 3 {
			s.Fire("job")
		}
		s.post("api/cordon", `{"peer": "a"}`)
		s.post("api/uncordon", `{"peer": "a"}`)
		time.Sleep(10 * time.Second)
		assert.JSONEq(t, `{"limits":[{"name":"db","size":1,"declared":1,"overridden":false,"inUse":1,"waiting":2}]}`, s.get("api/limits"))
		assert.Len(t, parse[runsJSON](t, s.get("api/runs?peer=b")).Runs, 1)
		assert.Contains(t, s.get("runs?peer=a"), "No run matches")

		s.post("api/limit", `{"limit": "db", "size": 2}`)
		time.Sleep(3 * time.Second)
		s.post("api/cordon", `{"peer": "b"}`)
		page := text(s.get("fleet"))
		assert.Regexp(t, `b Never leads Cordoned started .* eu gpu`, page)
		assert.Contains(t, page, "db Overridden 2 declared: 1 1 2 of 2")
		b := parse[peersJSON](t, s.get("api/peers")).Peers[1]
		assert.True(t, b.Cordoned && b.NoLead)
		assert.Equal(t, []string{"eu", "gpu"}, b.Tags)
	})
}

func TestTriggersThatNoLeaderHasSeenArePagedOnce(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *site) {
		s.Handle("job", succeed)
		replica := s.Start("a")[0]
		want := []jobkit.RunID{s.Fire("job", jobkit.WithTime(time.Now().Add(time.Hour)))}
		time.Sleep(time.Second)
		require.NoError(t, replica.Stop())
		for range 4 {
			want = append(want, s.Fire("job"))
		}
		var listed []jobkit.RunID
		after := ""
		for range 3 {
			page := parse[runsJSON](t, s.get("api/runs?job=job&waiting=true&limit=2&after="+url.QueryEscape(after)))
			listed, after = append(listed, each(page.Runs, func(r runJSON) jobkit.RunID { return r.ID })...), string(page.After)
		}
		assert.Equal(t, want, listed)
		assert.Empty(t, after)
	})
}

func TestWaitingRunsAndBackfill(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *site) {
		s.Handle("job", succeed, jobkit.Cron("0 3 * * *"), jobkit.In("Asia/Shanghai"))
		s.Start("a")
		var want []string
		for i := range pageSize + 5 {
			s.Fire("job", jobkit.WithTime(time.Now().Add(time.Duration(100-i)*time.Minute)), jobkit.WithParams(fmt.Sprint(i)))
			want = slices.Insert(want, 0, fmt.Sprint(i))
		}
		time.Sleep(time.Second) // until the leader has taken them in, triggers are listed as they came
		const params = `<code>(\d+)</code>`
		assert.Equal(t, want[:jobWaiting], find(s.get("job?name=job"), params))
		first := s.get("runs?job=job&waiting=true")
		assert.NotRegexp(t, `\dZ|UTC`, text(first), "a reason's time is in the job's zone too")
		assert.Equal(t, want, append(find(first, params), find(s.get(find(first, `rel="next" href="([^"]*)"`)[0]), params)...))
		assert.JSONEq(t, `{"job":"job","count":55}`, s.post("api/cancel-queued", `{"job":"job"}`))

		form := s.ask("backfill", "job", "from", "1999-12-20T03:00", "until", "1999-12-30T03:00")
		previewed := text(s.post("backfill", form.Encode()+"&preview=part"))
		assert.Regexp(t, `^Mon 1999-12-20 03:00:00 CST .* Wed 1999-12-29 03:00:00 CST 3 days ago 10 ticks in all.$`, previewed)
		assert.Contains(t, s.submit("backfill", form), "Ticks backfilled: 10.")

		const span = "from=1999-12-19T19:00:00Z&until=1999-12-29T19:00:00Z"
		ticks := parse[timesJSON](t, s.get("api/ticks?job=job&"+span)).Times
		runs := parse[subject](t, s.post("api/backfill", `{"job":"job","from":"1999-12-19T19:00:00Z","until":"1999-12-29T19:00:00Z"}`)).Runs
		require.Len(t, runs, 10)
		for i, id := range runs {
			assert.True(t, ticks[i].Equal(s.Ended(id).ScheduledAt))
			assert.Len(t, s.Ended(id).Tasks[0].Attempts, 1)
		}
	})
}
