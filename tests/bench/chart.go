package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"flotilla/cmd/flotilla/load"
)

// bar is one comparison with Cassandra. A file of results has one on each line, so that several runs can add to it.
type bar struct {
	Label string `json:"label"`
	// Ratio is above one where Flotilla is better.
	Ratio   float64 `json:"ratio"`
	Figures string  `json:"figures"`
}

// barOf compares throughput, or latency where the pace leaves no room for more throughput.
func barOf(r row, s settings) bar {
	ours, theirs, words := r.sides[0], r.sides[1], append([]string{r.workload}, s.shape.describe()...)
	b := bar{Ratio: ours.PerSecond() / theirs.PerSecond(), Figures: load.FormatRate(ours.PerSecond()) + " / " + load.FormatRate(theirs.PerSecond())}
	switch {
	case r.rate > 0:
		words = append(words, "p99 at "+load.FormatCount(int64(r.rate))+" a second")
		b.Ratio, b.Figures = float64(theirs.P99)/float64(ours.P99), load.FormatTime(ours.P99)+" / "+load.FormatTime(theirs.P99)
	case s.pace.InFlight == 1:
		words = append(words, "p50 of one at a time")
		b.Ratio, b.Figures = float64(theirs.P50)/float64(ours.P50), load.FormatTime(ours.P50)+" / "+load.FormatTime(theirs.P50)
	}
	b.Label = strings.Join(words, ", ")
	return b
}

func saveBar(path string, b bar) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(b), file.Close())
}

// printChart draws the file of results. Of two with one label, the later counts.
func printChart(_ context.Context, s settings) error {
	file, err := os.Open(s.results)
	if err != nil {
		return fmt.Errorf("-mode chart draws what runs beside Cassandra have added to -results: %w", err)
	}
	defer file.Close()
	var bars []bar
	for decoder := json.NewDecoder(file); decoder.More(); {
		var b bar
		if err := decoder.Decode(&b); err != nil {
			return fmt.Errorf("%s: %w", s.results, err)
		} else if b.Ratio <= 0 {
			return fmt.Errorf("%s: %q has no ratio", s.results, b.Label)
		}
		if i := slices.IndexFunc(bars, func(other bar) bool { return other.Label == b.Label }); i >= 0 {
			bars[i] = b
		} else {
			bars = append(bars, b)
		}
	}
	drawChart(os.Stdout, bars)
	return nil
}

// drawChart draws bars from 1× on a logarithmic axis. One that passes the axis's end is cut there.
func drawChart(out io.Writer, bars []bar) {
	const (
		lowest, highest                    = -1, 5 // powers of two
		doubling, rowHeight, top, charWide = 64, 20, 64, 7
	)
	left := 80
	for _, b := range bars {
		left = max(left, 20+charWide*len([]rune(b.Label)))
	}
	x := func(ratio float64) int {
		return left + int(doubling*(min(max(math.Log2(ratio), lowest), highest)-lowest))
	}
	width, bottom := x(math.Inf(1))+220, top+rowHeight*len(bars)
	text := func(x, y int, attributes, words string) {
		fmt.Fprintf(out, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, attributes, html.EscapeString(words))
	}
	fmt.Fprintf(out, "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#1f2933\">\n", width, bottom+12)
	fmt.Fprintln(out, `<rect width="100%" height="100%" fill="white"/>`)
	text(12, 24, `font-size="15" font-weight="bold"`, "How many times faster Flotilla is than Cassandra")
	text(width-12, top-10, `text-anchor="end" fill="#616e7c"`, "Flotilla / Cassandra")
	for power := lowest; power <= highest; power++ {
		ratio, colour := math.Exp2(float64(power)), "#e4e7eb"
		if power == 0 {
			colour = "#1f2933"
		}
		fmt.Fprintf(out, "<path d=\"M%d %dV%d\" stroke=\"%s\"/>\n", x(ratio), top-4, bottom, colour)
		text(x(ratio), top-10, `text-anchor="middle" fill="#616e7c"`, fmt.Sprintf("%g×", ratio))
	}
	for i, b := range bars {
		y, from, to, colour := top+rowHeight*i, x(1), x(b.Ratio), "#1f6feb"
		if b.Ratio < 1 {
			from, to, colour = to, from, "#cf5b2e"
		}
		text(left-10, y+14, `text-anchor="end"`, b.Label)
		fmt.Fprintf(out, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"14\" fill=\"%s\"/>\n", from, y+3, to-from, colour)
		text(to+6, y+14, `font-weight="bold"`, fmt.Sprintf("%.1f×", b.Ratio))
		text(width-12, y+14, `text-anchor="end" fill="#616e7c"`, b.Figures)
	}
	fmt.Fprintln(out, "</svg>")
}
