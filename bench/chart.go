package main

import (
	"errors"
	"fmt"
	"html"
	"math"
	"os"
	"slices"
	"strings"
)

// The chart has no background, and only middle tones, which show on white and on near-black alike.
const (
	inkColor  = "#747d88"
	ourColor  = "#2f81f7"
	peerColor = "#8c959f"

	chartWidth  = 760
	barsLeft    = 190
	longestBar  = 410
	rowHeight   = 26
	titleHeight = 34
	panelGap    = 16
)

var chartNames = map[system]string{
	jobkitSystem: "jobkit",
	gocronSystem: "gocron + redsync",
	asynqSystem:  "asynq",
	robfigSystem: "robfig/cron, one process",
}

type bar struct {
	of    series
	value float64
	text  string
}

type panel struct {
	title, better string
	bars          []bar
}

func panels(r results) (all []panel) {
	compared := func(title string, compare []series, value func(load) float64, format func(float64) string) {
		if len(compare) == 0 {
			return
		}
		p := panel{title: title + " at " + count(compare[0].N) + " runs a second", better: "lower"}
		for _, s := range compare {
			if v := median(s.Trials, value); !math.IsNaN(v) && !math.IsInf(v, 0) {
				p.bars = append(p.bars, bar{s, v, format(v)})
			}
		}
		all = append(all, p)
	}
	compared("CPU per run, replicas plus Redis,", r.CPU, load.cpuPerRun, inMicros)
	capacity := panel{title: "Most runs a second with every tick on time", better: "higher"}
	for _, s := range allSystems {
		if last := find(r.Capacity, s); last.N > 0 {
			n, _ := highest(r.Capacity, s)
			capacity.bars = append(capacity.bars, bar{last, float64(n), describeHighest(r.Capacity, s)})
		}
	}
	all = append(all, capacity)
	compared("Lateness, 99th percentile,", r.Lateness, load.p99, inMillis)
	return slices.DeleteFunc(all, func(p panel) bool { return len(p.bars) == 0 })
}

func writeChart(path string, r results) error {
	all := panels(r)
	if len(all) == 0 {
		return errors.New("a chart needs the results of cpu, capacity or lateness")
	}
	var body strings.Builder
	y := 0
	for _, p := range all {
		y = p.draw(&body, y) + panelGap
	}
	fmt.Fprintf(&body, "<text x=\"8\" y=\"%d\" font-size=\"12\">%s</text>\n", y+12, html.EscapeString(r.Hardware))
	svg := fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif" font-size="14" fill="%s">`+
		"\n<title>jobkit beside other Go schedulers</title>\n%s</svg>\n", chartWidth, y+24, inkColor, body.String())
	return os.WriteFile(path, []byte(svg), 0o644)
}

// draw puts the panel below top, on a linear scale from zero, and returns where it ends.
func (p panel) draw(svg *strings.Builder, top int) int {
	fmt.Fprintf(svg, "<text x=\"8\" y=\"%d\"><tspan font-size=\"15\" font-weight=\"700\">%s</tspan><tspan dx=\"10\" font-size=\"12\">%s is better</tspan></text>\n",
		top+22, p.title, p.better)
	most := math.SmallestNonzeroFloat64
	for _, b := range p.bars {
		most = max(most, b.value)
	}
	y := top + titleHeight
	for _, b := range p.bars {
		name, color, style := chartNames[b.of.System], peerColor, ""
		if b.of.Full {
			name = b.of.name()
		}
		if b.of.System == jobkitSystem {
			color, style = ourColor, fmt.Sprintf(` fill="%s" font-weight="700"`, ourColor)
		}
		width := max(b.value/most*longestBar, 1.5)
		fmt.Fprintf(svg, "<g%s><text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>", style, barsLeft-10, y+14, name)
		fmt.Fprintf(svg, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"18\" rx=\"2\" fill=\"%s\"/>", barsLeft, y, width, color)
		fmt.Fprintf(svg, "<text x=\"%.1f\" y=\"%d\">%s</text></g>\n", barsLeft+width+8, y+14, b.text)
		y += rowHeight
	}
	return y
}
