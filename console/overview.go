package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/x/jobkit"
)

const (
	overviewJobs = 8
	overviewRuns = 8
)

type overviewPage struct {
	frame
	Stats jobkit.Stats
	// Day counts the runs that ended in the last 24 hours, by state.
	Day   map[string]int64
	Chart chart

	Peers, TroubledPeers []jobkit.PeerInfo
	Leader               string
	Behind               bool
	TroubledJobs         []jobkit.JobInfo
	MoreTroubled         bool
	Runs                 []jobkit.RunInfo
}

func (p overviewPage) Calm() bool {
	return p.Leader != "" && !p.Behind && len(p.TroubledPeers)+len(p.TroubledJobs) == 0
}

func (p overviewPage) Lag() string { return exactDuration(p.Stats.Lag.Round(time.Second)) }

func (x *exchange) showOverview() (err error) {
	p := overviewPage{Day: map[string]int64{}}
	if p.frame, p.Stats, err = x.newFrame("overview", "Overview"); err != nil {
		return err
	}
	if p.Chart, err = newChart(p.Stats, keyword(x.query.Get("range"))); err != nil {
		return err
	}
	if p.Peers, err = x.scheduler.Peers(x.ctx); err != nil {
		return err
	}
	if p.TroubledJobs, p.MoreTroubled, err = take(x.scheduler.Jobs(x.ctx, jobkit.JobFilter{Attention: true}), overviewJobs); err != nil {
		return err
	}
	if p.Runs, _, err = take(x.scheduler.Runs(x.ctx, jobkit.RunFilter{Brief: true}), overviewRuns); err != nil {
		return err
	}
	for _, minute := range p.Stats.Minutes {
		for state, n := range minute.Ended {
			p.Day[string(state)] += n
		}
	}
	if i := slices.IndexFunc(p.Peers, func(peer jobkit.PeerInfo) bool { return peer.Leader }); i >= 0 {
		p.Leader = p.Peers[i].Name
	}
	p.Behind = p.Stats.Lag >= lateAfter
	p.TroubledPeers = slices.DeleteFunc(slices.Clone(p.Peers), func(peer jobkit.PeerInfo) bool { return peer.Problem == "" })
	x.render(http.StatusOK, "overview", p)
	return nil
}
