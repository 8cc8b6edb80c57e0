package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	usualLimit = 100
	maxLimit   = 1000
)

// apiRead serves what read returns. params are the query parameters that it knows.
func apiRead[T any](read func(*exchange) (T, error), params ...string) func(*exchange) error {
	return func(x *exchange) error {
		for name := range x.query {
			if !slices.Contains(params, name) {
				return invalid("unknown parameter %.40q: %s takes %q", name, x.path, params)
			}
		}
		answer, err := read(x)
		if err == nil {
			x.sendJSON(http.StatusOK, answer)
		}
		return err
	}
}

func apiChange[C change](x *exchange) error {
	if len(x.query) > 0 {
		return invalid("%s takes a JSON body, and no query", x.path)
	}
	c, err := decode[C](http.MaxBytesReader(x.w, x.r.Body, maxBody))
	if err != nil {
		return err
	}
	done, err := x.perform(c)
	if err == nil {
		x.sendJSON(http.StatusOK, done)
	}
	return err
}

// decode ignores Content-Type, so that curl -d needs no header. Origins are checked by other headers.
func decode[C change](body io.Reader) (c C, err error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return c, unreadable(err)
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if !utf8.Valid(data) || !bytes.HasPrefix(data, []byte("{")) {
		return c, invalid(`the body must be a JSON object in UTF-8, such as {"job": "report"}`)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&c)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		want := strings.NewReplacer("string", "a string", "int", "a whole number",
			"bool", "true or false", "struct", "an object", "slice", "a list of strings").Replace(wrong.Type.Kind().String())
		return c, invalid("%s must be %s, not a JSON %.40s", wrong.Field, want, wrong.Value)
	}
	if err != nil {
		return c, invalid("the JSON body is refused: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if decoder.InputOffset() < int64(len(data)) {
		return c, invalid("the body has more text after its JSON object")
	}
	return c, nil
}

func (x *exchange) sendJSON(status int, answer any) {
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	_ = json.NewEncoder(x.w).Encode(answer) // fails only if the client has gone
}

func (x *exchange) limit() (int, error) { return x.number("limit", usualLimit, 1, maxLimit) }

func (x *exchange) apiStats() (statsJSON, error) {
	stats, err := x.scheduler.Stats(x.ctx)
	return wireStats(stats), err
}

func (x *exchange) apiPeers() (peersJSON, error) {
	peers, err := x.scheduler.Peers(x.ctx)
	return peersJSON{each(peers, wirePeer)}, err
}

func (x *exchange) apiJobs() (answer jobsJSON, err error) {
	filter, filterErr := x.jobFilter()
	limit, limitErr := x.limit()
	if err := errors.Join(filterErr, limitErr); err != nil {
		return answer, err
	}
	jobs, more, err := take(x.scheduler.Jobs(x.ctx, filter), limit)
	if answer.Jobs = each(jobs, wireJob); more {
		answer.After = jobs[limit-1].Name
	}
	return answer, err
}

func (x *exchange) apiJob() (jobJSON, error) {
	job, err := x.scheduler.GetJob(x.ctx, x.query.Get("name"))
	return wireJob(job), err
}

func (x *exchange) apiRuns() (answer runsJSON, err error) {
	filter, filterErr := x.runFilter()
	limit, limitErr := x.limit()
	if err := errors.Join(filterErr, limitErr); err != nil {
		return answer, err
	}
	runs, more, err := take(x.scheduler.Runs(x.ctx, filter), limit)
	if answer.Runs = each(runs, wireRun); more {
		answer.After = runs[limit-1].ID
	}
	return answer, err
}

func (x *exchange) apiRun() (runJSON, error) {
	id, idErr := x.runID()
	from, fromErr := x.number("from", 0, 0, math.MaxInt)
	limit, limitErr := x.limit()
	if err := errors.Join(idErr, fromErr, limitErr); err != nil {
		return runJSON{}, err
	}
	run, err := x.scheduler.GetRun(x.ctx, id)
	answer := wireRun(run)
	answer.Tasks = each(window(run.Tasks, from, limit), wireTask)
	return answer, err
}

func (x *exchange) apiLogs() (logJSON, error) {
	at, atErr := x.logPosition(0)
	limit, limitErr := x.limit()
	if err := errors.Join(atErr, limitErr); err != nil {
		return logJSON{}, err
	}
	lines, _, err := take(x.scheduler.Logs(x.ctx, at.Run, at.Shard, at.Offset), limit)
	answer := logJSON{each(lines, wireLine), at.Offset}
	if len(lines) > 0 {
		answer.Offset = lines[len(lines)-1].Offset
	}
	return answer, err
}

func (x *exchange) apiNextTimes() (timesJSON, error) {
	limit, err := x.number("limit", previewTimes, 1, maxLimit)
	if err != nil {
		return timesJSON{}, err
	}
	times, err := cronTimes(x.query.Get("cron"), x.query.Get("zone"), time.Now(), limit)
	return timesJSON{append([]time.Time{}, times...)}, err
}
