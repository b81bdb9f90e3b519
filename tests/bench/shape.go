package main

import (
	"context"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	pb "flotilla/api/flotillav1"
	"flotilla/cmd/flotilla/inject"
)

const (
	usualNodes = 3
	// What the table of read takes on each replica, with its usual rows.
	knownTableBytes = 100_000 * 242
)

// shape is how a run departs from the usual three nodes, data and driver.
type shape struct {
	nodes, ranges int
	roundTrip     time.Duration
	rows          float64
	tokenBlind    bool
	oneByOne      bool
	memoryMiB     int64
	cgroup        string
}

func (s *shape) addFlags() {
	flag.IntVar(&s.nodes, "nodes", usualNodes, "the nodes of the Flotilla that is started")
	flag.IntVar(&s.ranges, "ranges", 0, "split it into this many ranges; it begins with four for each node")
	flag.DurationVar(&s.roundTrip, "round-trip", 0, "add this to each round trip between its nodes; needs a -binary built with -tags faults")
	flag.Float64Var(&s.rows, "rows", 0, "multiplies the rows of the tables that are filled for reading (default 1, or as -memory-mib says)")
	flag.BoolVar(&s.oneByOne, "one-by-one", false, "have the driver write each request on its own, as it always does under TLS")
	flag.BoolVar(&s.tokenBlind, "token-blind", false, "send requests to the nodes in turn, whichever hold their keys")
	flag.Int64Var(&s.memoryMiB, "memory-mib", 0, "limit each node's memory and page cache with a cgroup, and give read four times as much data;\n"+
		"the -cassandra-pids get this much beyond what they hold already, and die if their heaps outgrow it")
	flag.StringVar(&s.cgroup, "cgroup", "", "the cgroup `folder` in which to make those (default: this process's own)")
}

func (s *shape) complete() error {
	if s.nodes < 1 || s.ranges < 0 || s.roundTrip < 0 || s.rows < 0 || s.memoryMiB < 0 {
		return errors.New("-nodes must be above zero, and -ranges, -round-trip, -rows and -memory-mib not below it")
	}
	if s.rows == 0 && s.memoryMiB > 0 {
		s.rows = float64((4*s.memoryMiB<<20)/knownTableBytes + 1)
	}
	return nil
}

func (s shape) startsOwnCluster() bool {
	return s.nodes != usualNodes || s.ranges > 0 || s.roundTrip > 0 || s.memoryMiB > 0
}

// describe returns a few words for each departure.
func (s shape) describe() (words []string) {
	add := func(departs bool, format string, args ...any) {
		if departs {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	add(s.nodes != usualNodes, "%d Flotilla nodes", s.nodes)
	add(s.ranges > 0, "%d ranges", s.ranges)
	add(s.roundTrip > 0, "%v more between Flotilla's nodes", s.roundTrip)
	add(s.rows > 0, "%g× the rows", s.rows)
	add(s.memoryMiB > 0, "%d MiB a node", s.memoryMiB)
	add(s.tokenBlind, "not token-aware")
	add(s.oneByOne, "requests written one by one")
	return words
}

// prepare does what must be done before a cluster's nodes start.
func (s shape) prepare(d *devCluster) error {
	if s.memoryMiB > 0 && isInMemory(d.folder) {
		return errors.New("-memory-mib needs -data on a real disk: the kernel cannot evict the files of a tmpfs")
	}
	for i := 0; i < s.nodes && s.memoryMiB > 0; i++ {
		limit, err := newMemoryLimit(s.cgroup, s.memoryMiB<<20)
		if err != nil {
			return err
		}
		d.limits = append(d.limits, limit)
	}
	if s.roundTrip == 0 {
		return nil
	}
	if !builtWithFaults(d.binary) {
		return errors.New("-round-trip needs a -binary that was built with -tags faults, as make bench-shapes does")
	}
	path := filepath.Join(d.folder, "faults")
	d.environment = append(d.environment, inject.Variable+"="+path)
	return inject.Settings{RoundTrip: s.roundTrip}.Write(path)
}

// split cuts each range into about as many equal parts.
func (s shape) split(ctx context.Context, d *devCluster) error {
	if s.ranges == 0 {
		return nil
	}
	var ring pb.RangesResponse
	listing, err := d.verb(ctx, d.addresses[0], "ranges", "--json")
	if err == nil {
		err = protojson.Unmarshal(listing, &ring)
	}
	if err != nil {
		return err
	}
	if s.ranges <= len(ring.Ranges) {
		return fmt.Errorf("-ranges must be above the %d that the cluster begins with", len(ring.Ranges))
	}
	arguments := []string{"split"}
	for i, r := range ring.Ranges {
		parts := int64((s.ranges + i) / len(ring.Ranges))
		for part := int64(1); part < parts; part++ {
			arguments = append(arguments, fmt.Sprint("--token=", r.StartToken+(r.EndToken-r.StartToken)/parts*part))
		}
	}
	_, err = d.verb(ctx, d.addresses[0], arguments...)
	return err
}

func isInMemory(folder string) bool {
	const tmpfsMagic = 0x01021994
	var stat syscall.Statfs_t
	return syscall.Statfs(folder, &stat) == nil && stat.Type == tmpfsMagic
}

func builtWithFaults(binary string) bool {
	info, err := buildinfo.ReadFile(binary)
	return err == nil && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-tags" && strings.Contains(s.Value, "faults")
	})
}
