package browsertest

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
)

const (
	enter   = "\r"
	oddName = `../对账 100%#@<img src=x>`
)

func succeed(context.Context, *jobkit.Task) error { return nil }

func TestInBrowser(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, *tab){
		"keyboard alone":     runByKeyboard,
		"without JavaScript": editWithoutScripts,
		"live run":           followRun,
		"live list":          followList,
		"schedule preview":   previewSchedule,
		"phone and dark":     fitPhone,
	} {
		t.Run(name, func(t *testing.T) { test(t, openTab(browser, t)) })
	}
}

func runByKeyboard(t *testing.T, b *tab) {
	b.Handle(oddName, succeed)
	b.Start("a")
	b.Job(oddName)
	b.open("")
	for _, link := range []string{"Jobs", oddName} {
		b.tabTo(link)
		b.follow(chromedp.KeyEvent(enter))
	}
	b.tabTo("Run now")
	b.do(chromedp.KeyEvent(enter), chromedp.KeyEvent("<b>today</b>"))
	b.tabTo("Run")
	b.follow(chromedp.KeyEvent(enter))

	assert.Contains(t, b.text("h1"), oddName)
	assert.Equal(t, "<b>today</b>", b.text(".pairs pre"))
	assert.Equal(t, "<b>today</b>", b.History(oddName)[0].Params)
}

func editWithoutScripts(t *testing.T, b *tab) {
	const params = "\nfirst\r\nsecond\x00"
	b.Handle("code", succeed, jobkit.Cron("0 3 * * *\n"), jobkit.Params(params))
	b.Start("a")
	b.Job("code")
	require.NoError(t, b.Override(t.Context(), "code", jobkit.Retries(2)))
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	require.NoError(t, err)

	b.open("edit?name=code")
	b.follow(typeInto("#timeout", "5m"+enter))
	assert.Equal(t, []string{"retries", "timeout"}, b.Job("code").Overridden)
	assert.Equal(t, 5*time.Minute, b.Job("code").Options.Timeout)
	assert.True(t, evaluate[bool](b, "document.getElementById('live').hidden"), "the script did not run")
	b.follow(click("[formaction=pause]"))
	assert.True(t, b.Job("code").Paused)
	b.do(click(".actions [popovertarget=run-now]"))
	b.follow(click("#run-now .primary"))
	assert.Equal(t, params, b.History("code")[0].Params)

	b.open("new")
	b.do(typeInto("#job", "made"), typeInto("#handler", "code"), typeInto("#schedule", "@yearly"))
	b.follow(click("[name=preview]"))
	assert.Equal(t, 5, strings.Count(b.text("#preview"), "-01-01 00:00:00 UTC"))
	b.follow(click(".actions .primary"))
	assert.Equal(t, "@yearly", b.Job("made").Options.Cron)
	b.do(click("[data-key=remove]"))
	b.follow(click("#confirm-remove .danger"))
	_, err = b.GetJob(t.Context(), "made")
	assert.ErrorIs(t, err, jobkit.ErrNotFound)
}

func followRun(t *testing.T, b *tab) {
	proceed := make(chan struct{})
	b.Handle("job", func(ctx context.Context, task *jobkit.Task) error {
		if task.Attempt() > 1 {
			return nil
		}
		task.Logger().Info("first")
		select {
		case <-proceed:
			task.Logger().Info("<i>second</i>")
			task.Progress(2, 3)
		case <-ctx.Done():
		}
		<-ctx.Done()
		return nil
	})
	b.Start("a")
	b.open("run?id=" + url.QueryEscape(string(b.Fire("job"))))
	b.awaitText("#log", "first")
	b.tabTo("Cancel run")
	close(proceed)
	b.awaitText("#log", "<i>second</i>")
	b.awaitText(".shards", "2 of 3")
	assert.Equal(t, 2, evaluate[int](b, "document.getElementById('log').childElementCount"), "each line comes once")

	b.follow(chromedp.KeyEvent(enter)) // the focus has outlived the updates
	b.awaitText("h1", "canceled")
	b.follow(click("[formaction=retry]"))
	b.awaitText("h1", "succeeded")
}

func followList(t *testing.T, b *tab) {
	b.Handle("early", succeed)
	b.Handle("late", succeed)
	b.Start("a")
	b.Ended(b.Fire("early"))
	b.open("runs")
	b.tabTo("early")
	b.down.Store(true)
	b.awaitText("main", "may be out of date")
	b.Ended(b.Fire("late"))
	b.down.Store(false)
	b.awaitText("tbody tr", "late")

	assert.NotContains(t, b.text("main"), "may be out of date")
	assert.Equal(t, []string{"late", "early"}, evaluate[[]string](b, "[...document.querySelectorAll('tbody .name')].map(a => a.innerText)"))
	assert.Equal(t, "early", b.text(":focus"), "a new row does not take over a focused link")
}

func previewSchedule(t *testing.T, b *tab) {
	b.open("new")
	b.do(typeInto("#schedule", "0 3 * *"))
	b.awaitText("#preview .bad", `"0 3 * *"`)
	b.do(typeInto("#schedule", " *"))
	b.awaitText("#preview", "03:00:00 UTC")
	assert.Equal(t, 5, strings.Count(b.text("#preview"), "03:00:00 UTC"))
}

func fitPhone(t *testing.T, b *tab) {
	long := strings.Repeat("W", 200)
	b.Handle(long, func(_ context.Context, task *jobkit.Task) error {
		task.Logger().Info(long)
		return errors.New(long)
	}, jobkit.Cron("@yearly"), jobkit.Params(long), jobkit.ShardParams(long, "b"))
	b.Start(long)
	id := b.Ended(b.Fire(long)).ID

	// Cards clip what overflows, so look for any element that ends past the screen.
	const cutOff = `[...document.querySelectorAll('body *')].filter(e => e.getBoundingClientRect().right > innerWidth + 1).map(e => e.outerHTML.slice(0, 80))`
	for _, link := range []string{"", "jobs", "runs", "new", "job?name=" + long, "edit?name=" + long, "run?id=" + url.QueryEscape(string(id))} {
		b.open(link)
		for _, width := range []int64{360, 800, 1280} {
			b.do(chromedp.EmulateViewport(width, 700))
			assert.Empty(t, evaluate[[]string](b, cutOff), "%.20s at %d px", link, width)
		}
	}
	for scheme, want := range map[string]string{"light": "rgb(245, 246, 249)", "dark": "rgb(14, 16, 22)"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		require.NoError(t, err)
		assert.Equal(t, want, evaluate[string](b, "getComputedStyle(document.body).backgroundColor"))
	}
}
