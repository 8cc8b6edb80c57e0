package console

import (
	"net/http"

	"github.com/x/jobkit"
)

const (
	pageSize = 50
	jobRuns  = 12
)

type jobsPage struct {
	frame
	Filter jobkit.JobFilter
	Jobs   []jobkit.JobInfo
	Pager  pager
}

func (x *exchange) showJobs() (err error) {
	var p jobsPage
	if p.Filter, err = x.jobFilter(); err != nil {
		return err
	}
	if p.frame, _, err = x.newFrame("jobs", "Jobs"); err != nil {
		return err
	}
	jobs, more, err := take(x.scheduler.Jobs(x.ctx, p.Filter), pageSize)
	if err != nil {
		return err
	}
	var last string
	if more {
		last = jobs[pageSize-1].Name
	}
	p.Jobs, p.Pager = jobs, x.pagerAfter(last)
	x.render(http.StatusOK, "jobs", p)
	return nil
}

type jobPage struct {
	frame
	Job   jobkit.JobInfo
	Runs  []jobkit.RunInfo
	Peers []jobkit.PeerInfo
	// ParamsMark is the fingerprint of the params that the Run now form starts with.
	ParamsMark string
}

// LocalNext is the next tick on the clock of the job's zone.
func (p jobPage) LocalNext() string {
	zone, err := loadZone(p.Job.Options.Zone)
	if err != nil {
		return stamp(p.Job.Next) // the job's Problem names the zone
	}
	return stamp(p.Job.Next.In(zone))
}

func (x *exchange) showJob() (err error) {
	var p jobPage
	if p.Job, err = x.scheduler.GetJob(x.ctx, x.query.Get("name")); err != nil {
		return err
	}
	if p.frame, _, err = x.newFrame("jobs", p.Job.Name); err != nil {
		return err
	}
	if p.Runs, _, err = take(x.scheduler.Runs(x.ctx, jobkit.RunFilter{Job: p.Job.Name, Brief: true}), jobRuns); err != nil {
		return err
	}
	if p.Peers, err = x.scheduler.Peers(x.ctx); err != nil {
		return err
	}
	p.ParamsMark = fingerprint(p.Job.Options.Params)
	x.render(http.StatusOK, "job", p)
	return nil
}
