package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/x/jobkit"
)

//go:embed templates assets
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(templateFuncs).ParseFS(files, "templates/*.html"))
})

// frame is what every page shows around its content.
type frame struct {
	App, Title, Section string
	// Now is by Redis's clock, as all stored times are.
	Now      time.Time
	CanWrite bool
	// Live pages fetch themselves again and again, and update the parts marked data-live.
	Live   bool
	Notice string
	// Root leads back to the console from a path below it.
	Root string
}

// notices are chosen by name, so that a link cannot put its own words on a page.
var notices = map[string]string{
	"pause":    "Paused. Runs that have begun or are queued go on.",
	"resume":   "Resumed.",
	"override": "Saved. The override outlives deploys, until it is reset.",
	"reset":    "The override is cleared.",
	"define":   "Saved.",
	"remove":   "The job is removed. Its runs stay until they are trimmed.",
}

func (x *exchange) newFrame(section, title string) (frame, jobkit.Stats, error) {
	stats, err := x.scheduler.Stats(x.ctx)
	return frame{
		App: stats.App, Title: title, Section: section, Now: stats.Now,
		CanWrite: x.access == WriteAccess, Live: true, Notice: notices[x.query.Get("done")],
	}, stats, err
}

func (x *exchange) render(status int, name string, data any) {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name+".html", data); err != nil {
		http.Error(x.w, err.Error(), http.StatusInternalServerError)
		return
	}
	x.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	x.w.WriteHeader(status)
	_, _ = page.WriteTo(x.w) // fails only if the client has gone
}

// linkWith returns a link to this page with some parameters, given as name and value, changed. "" drops one.
func (x *exchange) linkWith(changes ...string) string {
	query := url.Values{}
	for name := range x.query {
		if name != "done" && name != "offset" {
			query[name] = x.query[name]
		}
	}
	for i := 0; i < len(changes); i += 2 {
		if query.Del(changes[i]); changes[i+1] != "" {
			query.Set(changes[i], changes[i+1])
		}
	}
	return "." + x.path + "?" + query.Encode()
}

// pager holds the links to a list's other pages, where it has them.
type pager struct{ First, Previous, Next string }

// pagerAfter is for the lists that go on from the last item of a page.
func (x *exchange) pagerAfter(last string) (p pager) {
	if x.query.Get("after") != "" {
		p.First = x.linkWith("after", "")
	}
	if last != "" {
		p.Next = x.linkWith("after", last)
	}
	return p
}

func asset(name string) func(*exchange) error {
	return func(x *exchange) error {
		data, err := files.ReadFile("assets/" + name)
		if err != nil {
			return err
		}
		x.w.Header().Set("Cache-Control", "private, no-cache")
		x.w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(data)))
		http.ServeContent(x.w, x.r, name, time.Time{}, bytes.NewReader(data))
		return nil
	}
}
