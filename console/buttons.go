package console

import (
	"net/http"
	"net/url"
	"time"

	"github.com/x/jobkit"
)

func (x *exchange) readForm() (url.Values, error) {
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, maxBody)
	if err := x.r.ParseForm(); err != nil {
		return nil, unreadable(err)
	}
	return x.r.PostForm, nil
}

// submit performs the change that a form asks for, and sends the browser to its result.
func (x *exchange) submit(read func(url.Values) (change, error)) error {
	form, err := x.readForm()
	if err != nil {
		return err
	}
	c, err := read(form)
	if err != nil {
		return err
	}
	done, err := x.perform(c)
	if err != nil {
		return err
	}
	switch action, _ := c.describe(); {
	case done.Run != "":
		return x.redirect("run?id=" + url.QueryEscape(string(done.Run)))
	case action == "remove":
		return x.redirect("jobs?done=remove")
	default:
		return x.redirect("job?" + url.Values{"name": {done.Job}, "done": {action}}.Encode())
	}
}

func jobButton[C interface {
	pause | resume | reset | remove
	change
}](x *exchange) error {
	return x.submit(func(form url.Values) (change, error) { return C(onJob{form.Get("job")}), nil })
}

func (x *exchange) triggerFromForm() error {
	return x.submit(func(form url.Values) (change, error) {
		c := trigger{Job: form.Get("job")}
		if params := form.Get("params"); form.Has("params") && fingerprint(params) != form.Get("was.params") {
			c.Params = new(typedText(params))
		}
		if peer := form.Get("peer"); peer != "" {
			c.Peer = &peer
		}
		if keyword(form.Get("time")) == "" {
			return c, nil
		}
		at, err := parseWallTime(form.Get("time"), time.UTC)
		c.Time = new(at.Format(time.RFC3339Nano))
		return c, err
	})
}

func (x *exchange) cancelFromForm() error {
	return x.submit(func(form url.Values) (change, error) {
		return cancel{jobkit.RunID(form.Get("run")), form.Has("force")}, nil
	})
}

func (x *exchange) retryFromForm() error {
	return x.submit(func(form url.Values) (change, error) { return retry{jobkit.RunID(form.Get("run"))}, nil })
}
