package differential

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"flotilla/tests/differential/wire"
	"flotilla/tests/harness"
)

var (
	cassandra      = flag.String("cassandra", "", "compare with the Cassandra 5.0 on this `host`")
	keyspacePrefix = flag.String("keyspace-prefix", "differential", "begin each keyspace's name with this")
	firstSeed      = flag.Uint64("seed", 1, "the first seed")
	seeds          = flag.Uint64("seeds", 20, "how many seeds to run")
	cases          = flag.Int("cases", 5, "cases for each seed")
	caseLength     = flag.Int("length", 2030, "steps in each case")
	onlyCase       = flag.Int("case", -1, "run only this case of each seed")
	fromStep       = flag.Int("from", 0, "pass over failures before this step, to shrink a later one")
	workers        = flag.Int("workers", 4, "seeds to run at once, each on a Flotilla of its own")
	nodes          = flag.Int("nodes", 1, "nodes in each Flotilla")
	audit          = flag.Bool("audit", false, "compare whole tables after each write")
	shrinkTime     = flag.Duration("shrink", 3*time.Minute, "time for shrinking a failure; 0 lists all failures as they are")
)

func TestAgainstCassandra(t *testing.T) {
	if *cassandra == "" {
		t.Skip("needs -cassandra HOST")
	}
	var total tally
	var lock sync.Mutex
	var running sync.WaitGroup
	slots := make(chan struct{}, *workers)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			var counts tally
			t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { runSeed(t, seed, &counts) })
			lock.Lock()
			defer lock.Unlock()
			total.add(counts)
		})
	}
	running.Wait()
	succeeded, withRows := percent(total.succeeded, total.statements), percent(total.selectsWithRows, total.selects)
	t.Logf("%d statements from %d seeds: %.1f%% succeeded, and %d crashed Cassandra; %.1f%% of %d SELECTs returned rows; %d flushes, %d restarts, %d index rebuilds",
		total.statements, *seeds, succeeded, total.crashed, withRows, total.selects, total.flushes, total.restarts, total.rebuilds)
	if succeeded < 70 || withRows < 50 {
		t.Error("the run proves too little: 70% of statements must succeed, and half the SELECTs return rows")
	}
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(max(1, whole)) }

func runSeed(t *testing.T, seed uint64, counts *tally) {
	r := &runner{cluster: harness.Start(t, harness.Options{Nodes: *nodes}), keyspace: fmt.Sprint(*keyspacePrefix, "_", seed), audit: *audit}
	r.cassandra, r.flotilla = dial(t, *cassandra), dial(t, r.cluster.Addresses()[0])
	t.Cleanup(func() { r.flotilla.Close() })
	if err := r.dropKeyspace(); err != nil {
		t.Fatal(err)
	}
	for index := range *cases {
		if *onlyCase >= 0 && index != *onlyCase {
			continue
		}
		steps := generate(seed, index, *caseLength)
		failures, err := r.run(steps, counts)
		failures = slices.DeleteFunc(failures, func(f failure) bool { return f.index < *fromStep })
		for _, f := range failures {
			t.Errorf("-seed %d -case %d, step %d: %v\n%s", seed, index, f.index, f.difference, script(steps[f.index:f.index+1]))
		}
		if err != nil {
			t.Fatalf("-seed %d -case %d: %v", seed, index, err)
		}
		if len(failures) > 0 && *shrinkTime > 0 {
			reportShrunk(t, r, steps, failures[0])
			return
		} else if len(failures) > 0 {
			t.Logf("schema of -seed %d -case %d:\n%s", seed, index, script(schemaOf(steps)))
		}
	}
}

func reportShrunk(t *testing.T, r *runner, steps []step, first failure) {
	deadline, shown := time.Now().Add(*shrinkTime), first.difference
	steps = shrink(steps[:first.index+1], func(candidate []step) bool {
		if time.Now().After(deadline) {
			return false
		}
		failures, err := r.run(candidate, new(tally))
		if err != nil {
			t.Fatal(err)
		}
		last := len(failures) - 1
		same := last >= 0 && failures[last].index == len(candidate)-1 && failures[last].aspect == first.aspect
		if same {
			shown = failures[last].difference
		}
		return same
	})
	t.Logf("shrunk: %v", shown)
	fmt.Printf("\n# %s\n%s\n", t.Name(), script(steps)) // not indented, so that it can be pasted
}

func schemaOf(steps []step) (changes []step) {
	for _, s := range steps {
		if s.action == alter {
			changes = append(changes, s)
		}
	}
	return changes
}

func dial(t *testing.T, host string) *wire.Conn {
	conn, err := wire.Dial(host)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}
