package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"flotilla/cmd/flotilla/load"
	"flotilla/cmd/flotilla/option"
)

// The driver has one connection to each node, with 32,768 streams.
const maxInFlight = 30_000

var plainName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,47}$`)

type stressOptions struct {
	target     load.Target
	pace       load.Pace
	login      option.Login
	grpcPort   uint16
	keep, json bool
}

func newStress() *cobra.Command {
	var o stressOptions
	cmd := &cobra.Command{
		Use:   "stress [WORKLOAD...]",
		Short: "Measure any CQL server under named workloads",
		Long: "Run workloads against any CQL server, one after another, and check what they read. With none, list them.\n" +
			"They run in a new keyspace, which is dropped at the end. A name may be a pattern, such as 'ycsb-*'.",
		Example: "  flotilla stress write read\n  flotilla stress mixed -h db1 --rate 5000 --duration 1m",
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				return listWorkloads(cmd.OutOrStdout())
			}
			return o.run(cmd.Context(), names, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	o.login.AddFlags(flags)
	o.target.Addresses = []string{"127.0.0.1"}
	flags.VarP(option.NewHosts(&o.target.Addresses), "host", "h", "nodes to begin with, as host or host:cql-port")
	flags.Uint16Var(&o.grpcPort, "grpc-port", option.GRPCPort, "their gRPC port, for the grpc- workloads")
	flags.DurationVar(&o.pace.Duration, "duration", 10*time.Second, "how long each workload runs")
	flags.Int64Var(&o.pace.Operations, "operations", 0, "end each workload after this many instead")
	flags.IntVar(&o.pace.InFlight, "in-flight", 256, "the most requests at once")
	flags.IntVar(&o.pace.PerSecond, "rate", 0, "operations per second, timed from their planned starts (default: as many as the server takes)")
	flags.Float64Var(&o.target.Scale, "scale", 1, "multiplies the rows of the tables that are filled for reading")
	flags.IntVar(&o.target.Replicas, "replicas", 0, "the keyspace's replication factor (default 3, or all nodes if fewer)")
	flags.BoolVar(&o.target.TokenBlind, "token-blind", false, "send requests to the nodes in turn, whichever hold their keys")
	flags.StringVar(&o.target.Keyspace, "keyspace", "", "the new keyspace's name, which must not exist (default: stress_ and a random word)")
	flags.BoolVar(&o.keep, "keep", false, "do not drop the keyspace")
	flags.BoolVar(&o.json, "json", false, "print the results as JSON")
	flags.Bool("help", false, "help for stress")
	return cmd
}

func listWorkloads(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, w := range load.Workloads {
		fmt.Fprintf(table, "%s\t%s\n", w.Name, w.About)
	}
	return table.Flush()
}

func (o *stressOptions) complete() (err error) {
	if o.target.Keyspace == "" {
		o.target.Keyspace = "stress_" + strings.ToLower(rand.Text()[:8])
	}
	switch p := o.pace; {
	case p.InFlight < 1 || p.InFlight > maxInFlight:
		return fmt.Errorf("--in-flight must be from 1 to %d", maxInFlight)
	case p.Duration <= 0 || !(o.target.Scale > 0 && o.target.Scale <= 1e6):
		return errors.New("--duration and --scale must be above zero, and --scale at most a million")
	case p.Operations < 0 || p.PerSecond < 0 || o.target.Replicas < 0:
		return errors.New("--operations, --rate and --replicas cannot be negative")
	case !plainName.MatchString(o.target.Keyspace):
		return fmt.Errorf("--keyspace %q is not a small letter followed by up to 47 small letters, digits and underscores", o.target.Keyspace)
	}
	o.pace.Persist = true
	o.target.Login, err = o.login.Load()
	return err
}

func (o *stressOptions) run(ctx context.Context, names []string, out, log io.Writer) (err error) {
	workloads, err := load.Match(names...)
	if err = errors.Join(err, o.complete()); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(800) // or the client's collector shows in the percentiles
	}
	client, err := load.Connect(ctx, o.target)
	if err != nil {
		return err
	}
	defer client.Close()
	fmt.Fprintln(log, "Working in the keyspace", o.target.Keyspace)
	if !o.keep {
		defer func() { err = errors.Join(err, client.Drop()) }()
	}
	if slices.ContainsFunc(workloads, load.Workload.NeedsGRPC) {
		if err := client.UseGRPC(ctx, o.grpcAddresses()); err != nil {
			return fmt.Errorf("the grpc- workloads need Flotilla's gRPC port: %w", err)
		}
	}
	results := []stressResult{}
	for _, w := range workloads {
		result, failure := o.measure(ctx, client, w, log)
		if result.Elapsed > 0 {
			results = append(results, stressResult{w.Name, result})
		}
		if ctx.Err() != nil {
			err = errors.Join(err, errors.New("interrupted"))
			break
		} else if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", w.Name, failure))
		}
	}
	return errors.Join(err, o.print(out, results))
}

func (o *stressOptions) grpcAddresses() (addresses []string) {
	for _, address := range o.target.Addresses {
		host, _, _ := net.SplitHostPort(option.WithPort(address, option.CQLPort))
		addresses = append(addresses, option.WithPort(host, o.grpcPort))
	}
	return addresses
}

func (o *stressOptions) measure(ctx context.Context, client *load.Client, w load.Workload, log io.Writer) (load.Result, error) {
	if err := client.Prepare(ctx, w, func(done, total int64) { fmt.Fprintf(log, "%s: filling, %d%%\n", w.Name, 100*done/total) }); err != nil {
		return load.Result{}, err
	}
	pace := o.pace
	pace.Report = func(at time.Duration, r load.Result) {
		fmt.Fprintf(log, "%s: %4.0f s  %9s a second  p50 %8s  p99 %8s  failed %d\n", w.Name, at.Seconds(),
			load.FormatRate(r.PerSecond()), load.FormatTime(r.P50), load.FormatTime(r.P99), r.Failures)
	}
	result, err := client.Run(ctx, w, pace)
	if err == nil && result.Failures > 0 {
		err = fmt.Errorf("%d requests failed, the first with: %s", result.Failures, result.FirstFailure)
	} else if err == nil {
		_, err = client.Verify(w)
	}
	return result, err
}

type stressResult struct {
	workload string
	load.Result
}

func (r stressResult) MarshalJSON() ([]byte, error) {
	millis := func(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
	return json.Marshal(map[string]any{
		"workload": r.workload, "operations": r.Operations, "failures": r.Failures, "seconds": r.Elapsed.Seconds(), "per_second": r.PerSecond(),
		"p50_ms": millis(r.P50), "p95_ms": millis(r.P95), "p99_ms": millis(r.P99), "p999_ms": millis(r.P999), "max_ms": millis(r.Longest),
	})
}

func (o *stressOptions) print(out io.Writer, results []stressResult) error {
	if o.json {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(results)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Workload\tOperations\tPer second\tp50\tp95\tp99\tp99.9\tMax\tFailed")
	for _, r := range results {
		fmt.Fprintf(table, "%s\t%s\t%s\t", r.workload, load.FormatCount(r.Operations), load.FormatRate(r.PerSecond()))
		for _, latency := range []time.Duration{r.P50, r.P95, r.P99, r.P999, r.Longest} {
			fmt.Fprint(table, load.FormatTime(latency), "\t")
		}
		fmt.Fprintln(table, r.Failures)
	}
	return table.Flush()
}
