// Command bench measures Flotilla, and Apache Cassandra beside it, with the same client and workloads.
// It prints a Markdown table, and its progress on standard error. It reads /proc, so it needs Linux.
//
// The sides take turns. A run's server CPU counts until the side is idle again, so flushes and compactions are
// charged to the writes that caused them. Each figure is the median of the runs, and no run with an error counts.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"flotilla/cmd/flotilla/load"
)

type settings struct {
	workloads  []load.Workload
	pace       load.Pace
	runs       int
	warmUp     time.Duration
	scaleRows  int64
	only       string
	login, tls bool
	mode       string
	shape      shape
	halfPeak   bool

	keyspace, results, cassandraData string
	joinMiB                          int64
	cassandraAdd                     string
	vectors                          string

	binary, listen, dataParent string
	flotilla, cassandra        location
}

// location is a running cluster, as two lists with commas.
type location struct{ addresses, pids string }

// headline is the workloads that run unless others are named.
const headline = "write,ticks,read,mixed,slice,lwt,counter,batch,read-one,write-one,contended-lwt,queue"

// modes holds those that run alone. Package stress has the others.
var modes = map[string]func(context.Context, settings) error{"disk": measureDisk, "join": measureJoin, "chart": printChart}

func main() {
	log.SetFlags(log.Ltime)
	// The client shares its cores with the servers.
	debug.SetGCPercent(800)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	s, err := parseFlags()
	if err == nil && modes[s.mode] != nil {
		err = modes[s.mode](ctx, s)
	} else if err == nil && s.mode != "" {
		err = measureStress(ctx, s)
	} else if err == nil && s.vectors != "" {
		err = measureVectors(ctx, s)
	} else if err == nil && s.scaleRows > 0 {
		err = measureScale(ctx, s)
	} else if err == nil {
		err = compare(ctx, s)
	}
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func parseFlags() (s settings, err error) {
	names := flag.String("workloads", headline, "the workloads to run, which flotilla stress lists; * stands for any text")
	s.shape.addFlags()
	flag.IntVar(&s.runs, "runs", 3, "runs of each workload on each side; 0 only warms up")
	flag.DurationVar(&s.pace.Duration, "duration", 8*time.Second, "length of a run")
	flag.IntVar(&s.pace.InFlight, "in-flight", 256, "requests in flight")
	flag.IntVar(&s.pace.PerSecond, "rate", 0, "operations per second; 0 is as many as the cluster takes")
	flag.BoolVar(&s.halfPeak, "half-peak", false, "run at half of the rate that Cassandra, or else Flotilla, reaches on each workload")
	flag.StringVar(&s.results, "results", "", "a `file` to which comparisons with Cassandra are added, for -mode chart")
	flag.StringVar(&s.keyspace, "keyspace", "flotilla_bench", "the keyspace to use on each side, which is dropped first")
	flag.StringVar(&s.cassandraData, "cassandra-data", "", "the `folder` of one Cassandra node's keyspaces, for -mode disk")
	flag.DurationVar(&s.warmUp, "warm-up", 0, "how long to run the workloads on Cassandra first; a new one needs 10m")
	flag.StringVar(&s.only, "only", "", "run one side: flotilla or cassandra")
	flag.Int64Var(&s.scaleRows, "scale", 0, "instead, load this many `rows` into Flotilla, and show their cost in disk, throughput and restarts")
	flag.BoolVar(&s.login, "login", false, "make Flotilla require a login; with no -cassandra, an open Flotilla on the next three addresses is the other side")
	flag.BoolVar(&s.tls, "tls", false, "likewise for TLS, to clients and between nodes")
	flag.StringVar(&s.mode, "mode", "", "instead, run these scenarios, each on a new cluster: failover,follower,rolling,surge,connections;\n"+
		"or one of join (a fourth node takes its share), disk (its use over time) and chart (prints -results as SVG)")
	flag.StringVar(&s.vectors, "vectors", "", "instead, measure search by vector on this many made-up embeddings, or on those in an fvecs file")
	flag.StringVar(&s.binary, "binary", "bin/flotilla", "the Flotilla to start")
	flag.StringVar(&s.listen, "listen", "127.0.0.1", "the first of its addresses")
	flag.StringVar(&s.dataParent, "data", os.TempDir(), "where to make its data folder, which must be on a real disk")
	flag.StringVar(&s.flotilla.addresses, "flotilla", "", "`addresses` of a running Flotilla, to use instead of starting one")
	flag.StringVar(&s.flotilla.pids, "flotilla-pids", "", "process `ids` of its nodes")
	flag.StringVar(&s.cassandra.addresses, "cassandra", "", "`addresses` of a running Cassandra")
	flag.StringVar(&s.cassandra.pids, "cassandra-pids", "", "process `ids` of its nodes")
	flag.Int64Var(&s.joinMiB, "join-mib", 2048, "how much -mode join loads")
	flag.StringVar(&s.cassandraAdd, "cassandra-add", "", "for -mode join, a shell `command` that adds a node to Cassandra, and ends once that serves")
	flag.Parse()

	switch {
	case flag.NArg() > 0:
		return s, fmt.Errorf("%q is not a flag: see -help", flag.Arg(0))
	case s.only != "" && s.only != "flotilla" && s.only != "cassandra":
		return s, fmt.Errorf("-only takes flotilla or cassandra, not %q", s.only)
	case s.only == "cassandra" && s.cassandra.addresses == "":
		return s, errors.New("-only cassandra needs its addresses in -cassandra")
	case s.runs < 0 || s.pace.InFlight < 1 || s.pace.Duration <= 0 || s.pace.PerSecond < 0:
		return s, errors.New("-in-flight and -duration must be above zero, and -runs and -rate not below it")
	case (s.login || s.tls) && s.flotilla.addresses != "":
		return s, errors.New("-login and -tls start their own Flotilla")
	case s.shape.startsOwnCluster() && s.flotilla.addresses != "":
		return s, errors.New("-nodes, -ranges, -round-trip and -memory-mib start their own Flotilla")
	case s.halfPeak && s.pace.PerSecond > 0:
		return s, errors.New("-half-peak chooses the -rate itself")
	case s.scaleRows > 0 && (s.runs == 0 || s.flotilla.addresses != ""):
		return s, errors.New("-scale needs at least one run, and starts its own Flotilla")
	}
	s.workloads, err = load.Match(strings.Split(*names, ",")...)
	return s, errors.Join(err, s.shape.complete())
}
