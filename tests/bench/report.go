package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"

	"flotilla/cmd/flotilla/load"
)

// Ten minutes of load on two cores give Cassandra's nodes more than this.
const warmCPU = 12 * time.Minute

type report struct {
	settings settings
	sides    []*side
	rows     []row
}

// row holds a workload's medians for each side.
type row struct {
	workload string
	// rate is the fixed one, or zero.
	rate  int
	sides []measurement
}

func (r *report) print(out io.Writer) {
	if len(r.rows) == 0 {
		return
	}
	compared := len(r.sides) == 2
	line := func(cells ...string) { fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | ")) }
	titles := []string{"Workload", "Per second", "p50", "p99", "Server CPU each", "Client CPU each", "Most memory"}
	if compared {
		titles = slices.Insert(slices.Insert(titles, 5, "CPU ratio"), 1, "Ratio")
	}
	line(titles...)
	fmt.Fprintln(out, "|---"+strings.Repeat("|--:", len(titles)-1)+"|")
	for _, row := range r.rows {
		each := func(format func(measurement) string) string {
			var figures []string
			for _, m := range row.sides {
				figures = append(figures, format(m))
			}
			return strings.Join(figures, " / ")
		}
		cells := []string{
			row.workload,
			each(func(m measurement) string { return load.FormatRate(m.PerSecond()) }),
			each(func(m measurement) string { return load.FormatTime(m.P50) }),
			each(func(m measurement) string { return load.FormatTime(m.P99) }),
			each(func(m measurement) string { return load.FormatTime(m.serverCPU) }),
			each(func(m measurement) string { return load.FormatTime(m.clientCPU) }),
			each(func(m measurement) string { return formatMemory(m.memoryBytes) }),
		}
		if compared {
			ours, theirs := row.sides[0], row.sides[1]
			cells = slices.Insert(cells, 5, formatRatio(float64(theirs.serverCPU), float64(ours.serverCPU)))
			cells = slices.Insert(cells, 1, "**"+formatRatio(ours.PerSecond(), theirs.PerSecond())+"**")
		}
		line(cells...)
	}
	r.printMethod(out)
}

func (r *report) printMethod(out io.Writer) {
	var names []string
	for _, side := range r.sides {
		names = append(names, side.name)
	}
	pace := r.settings.pace
	fmt.Fprintf(out, "\n%s, on %d cores. Medians of %d runs of %v, with up to %d requests in flight",
		strings.Join(names, " / "), runtime.NumCPU(), r.settings.runs, pace.Duration, pace.InFlight)
	if pace.PerSecond > 0 {
		fmt.Fprintf(out, " at %s a second", load.FormatCount(int64(pace.PerSecond)))
	}
	if r.settings.halfPeak {
		fmt.Fprintf(out, " at half of the peak rate of %s", names[len(names)-1])
	}
	for _, departure := range r.settings.shape.describe() {
		fmt.Fprint(out, "; ", departure)
	}
	fmt.Fprintln(out, ".\nServer CPU is the sum over the nodes. Memory is the fullest node's peak, without mapped files.")
	if last := r.sides[len(r.sides)-1]; last.name == "Cassandra" && last.cpuBefore < warmCPU {
		fmt.Fprintln(out, "\n**Cassandra may have been cold: do not quote these figures.** Pass -cassandra-pids and -warm-up 10m.")
	}
}

func formatMemory(bytes int64) string {
	if bytes == 0 {
		return load.Unknown
	}
	return load.FormatCount(bytes>>20) + " MiB"
}

func formatRatio(a, b float64) string {
	if a == 0 || b == 0 {
		return load.Unknown
	}
	return fmt.Sprintf("%.2f×", a/b)
}
