package console

import (
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/x/jobkit"
)

type runsPage struct {
	frame
	Job    string
	State  string
	States []jobkit.State
	Runs   []jobkit.RunInfo
	Pager  pager
}

func (x *exchange) showRuns() error {
	filter, err := x.runFilter()
	if err != nil {
		return err
	}
	p := runsPage{Job: filter.Job, State: keyword(x.query.Get("state")), States: allStates}
	if p.frame, _, err = x.newFrame("runs", "Runs"); err != nil {
		return err
	}
	runs, more, err := take(x.scheduler.Runs(x.ctx, filter), pageSize)
	if filter.After != "" && errors.Is(err, jobkit.ErrNotFound) {
		return refuse(http.StatusNotFound, "the runs on this page have been trimmed from the history")
	}
	if err != nil {
		return err
	}
	var last jobkit.RunID
	if more {
		last = runs[pageSize-1].ID
	}
	p.Runs, p.Pager, p.Live = runs, x.pagerAfter(string(last)), filter.After == ""
	x.render(http.StatusOK, "runs", p)
	return nil
}

const shardsPerPage = 25

type runPage struct {
	frame
	Run jobkit.RunInfo
	// Tabs filter the shards by state.
	Tabs     []tab
	Rows     []shardRow
	Timeline timeline
	Pager    pager
	// Task is the shard whose attempts and log are shown. It is nil until the run has shards.
	Task            *jobkit.TaskInfo
	Log             logTail
	Stuck, CanRetry bool
}

type tab struct {
	Label, Link string
	Count       int
	Current     bool
}

type shardRow struct {
	jobkit.TaskInfo
	Link    string
	Current bool
	Spans   []attemptSpan
}

func (x *exchange) showRun() error {
	id, idErr := x.runID()
	from, err := x.number("from", 0, 0, math.MaxInt32)
	if err := errors.Join(idErr, err); err != nil {
		return err
	}
	var p runPage
	if p.Run, err = x.scheduler.GetRun(x.ctx, id); err != nil {
		return err
	}
	if p.frame, _, err = x.newFrame("runs", "Run of "+p.Run.Job); err != nil {
		return err
	}
	tasks := p.Run.Tasks
	p.Stuck = slices.ContainsFunc(tasks, func(t jobkit.TaskInfo) bool { return t.Stuck })
	p.CanRetry = slices.Contains([]jobkit.State{jobkit.StateFailed, jobkit.StateCanceled, jobkit.StateSkipped}, p.Run.State)

	at, err := x.logPosition(max(slices.IndexFunc(tasks, func(t jobkit.TaskInfo) bool { return t.Stuck || t.State == jobkit.StateFailed }), 0))
	if err != nil {
		return err
	}
	if p.Log, err = x.readTail(at); err != nil {
		return err
	}
	if at.Shard < len(tasks) {
		p.Task = &tasks[at.Shard]
	}
	x.listShards(&p, from, at.Shard)
	x.render(http.StatusOK, "run", p)
	return nil
}

func (x *exchange) listShards(p *runPage, from, chosen int) {
	tasks, only := p.Run.Tasks, jobkit.State(keyword(x.query.Get("state")))
	p.Tabs = []tab{{"all", x.linkWith("state", "", "from", ""), len(tasks), only == ""}}
	for _, t := range tally(each(tasks, func(t jobkit.TaskInfo) jobkit.State { return t.State })) {
		p.Tabs = append(p.Tabs, tab{string(t.State), x.linkWith("state", string(t.State), "from", ""), t.Count, only == t.State})
	}
	p.Timeline = newTimeline(tasks, p.Now)
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(t jobkit.TaskInfo) bool { return only != "" && t.State != only })
	p.Rows = each(window(tasks, from, shardsPerPage), func(t jobkit.TaskInfo) shardRow {
		return shardRow{t, x.linkWith("shard", strconv.Itoa(t.Shard.Index)) + "#task", t.Shard.Index == chosen, each(t.Attempts, p.Timeline.place)}
	})
	if from > 0 {
		p.Pager.First, p.Pager.Previous = x.linkWith("from", ""), x.linkWith("from", strconv.Itoa(max(from-shardsPerPage, 0)))
	}
	if from < len(tasks)-shardsPerPage {
		p.Pager.Next = x.linkWith("from", strconv.Itoa(from+shardsPerPage))
	}
}
