package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"

	"flotilla/cmd/flotilla/load"
)

const (
	// Large rows load quickly, and spare Cassandra its cost for each row that it streams.
	joinRowBytes = 16 << 10
	// Enough to meet every range many times.
	joinSampleRows = 5000
)

// measureJoin loads three nodes, and times a fourth from its start until it serves, with no throttle.
func measureJoin(ctx context.Context, s settings) error {
	if s.cassandra.addresses != "" && s.cassandraAdd == "" {
		return errors.New("-mode join needs -cassandra-add, the command that adds a node to Cassandra")
	}
	var ours, theirs time.Duration
	var err error
	if s.only != "cassandra" {
		if ours, err = joinFlotilla(ctx, s); err != nil {
			return fmt.Errorf("on Flotilla: %w", err)
		}
	}
	if s.cassandra.addresses != "" && s.only != "flotilla" {
		cassandra, err := s.cassandra.side("Cassandra")
		if err == nil {
			theirs, err = timeJoin(ctx, cassandra, s, func() error {
				add := exec.CommandContext(ctx, "sh", "-c", s.cassandraAdd)
				add.Stdout, add.Stderr = os.Stderr, os.Stderr
				return add.Run()
			})
		}
		if err != nil {
			return fmt.Errorf("on Cassandra: %w", err)
		}
	}
	figure := func(format string, value float64, measured bool) string {
		if !measured {
			return "not run"
		}
		return fmt.Sprintf(format, value)
	}
	fmt.Printf("| Loaded | Flotilla | Cassandra | Ratio |\n|--:|--:|--:|--:|\n| %d MiB | %s | %s | %s |\n", s.joinMiB,
		figure("%.1f s", ours.Seconds(), ours > 0), figure("%.1f s", theirs.Seconds(), theirs > 0),
		figure("%.1fx", theirs.Seconds()/ours.Seconds(), ours > 0 && theirs > 0))
	return nil
}

func joinFlotilla(ctx context.Context, s settings) (time.Duration, error) {
	if err := os.Setenv("FLOTILLA_TRANSFER_MIB", "0"); err != nil {
		return 0, err
	}
	dev, err := startDev(ctx, s)
	if err != nil {
		return 0, err
	}
	defer dev.stop()
	took, err := timeJoin(ctx, dev.side, s, func() (err error) {
		if dev.addresses, err = addressesFrom(s.listen, len(dev.addresses)+1); err != nil {
			return err
		}
		dev.commands, dev.nodes = append(dev.commands, nil), append(dev.nodes, 0)
		return dev.launch(len(dev.addresses) - 1)(ctx)
	})
	held := diskUseOf(dev.dataFolder(len(dev.addresses) - 1)).rangeBytes
	log.Printf("Flotilla's fourth node holds %s", formatMemory(held))
	if share := s.joinMiB << 20 * 3 / int64(len(dev.addresses)); err == nil && held < share*4/5 {
		err = fmt.Errorf("the fourth node was ready with %s, and its share is %s", formatMemory(held), formatMemory(share))
	}
	return took, err
}

// timeJoin times add on a loaded and idle cluster, and then reads rows back through the node that it added.
func timeJoin(ctx context.Context, cluster *side, s settings, add func() error) (time.Duration, error) {
	session, err := joinSession(cluster.addresses...)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	drop := session.Query(`DROP KEYSPACE IF EXISTS ` + s.keyspace)
	defer func() { _ = drop.Exec() }() // the next run drops it too
	rows := s.joinMiB << 20 / joinRowBytes
	log.Printf("loading %s rows into %s", load.FormatCount(rows), cluster.name)
	if err := errors.Join(drop.Exec(), loadJoinRows(ctx, session, s.keyspace, rows, s.pace.InFlight), awaitIdle(ctx, []*side{cluster})); err != nil {
		return 0, err
	}
	before, err := nodesOf(cluster.addresses[0])
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if err := add(); err != nil {
		return 0, fmt.Errorf("adding a node: %w", err)
	}
	took := time.Since(began)
	log.Printf("%s's new node served after %.1f s", cluster.name, took.Seconds())
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Second) {
		after, _ := nodesOf(cluster.addresses[0]) // the next round asks again
		if added := slices.DeleteFunc(after, func(a string) bool { return slices.Contains(before, a) }); len(added) == 1 {
			return took, checkJoinRows(added[0], s.keyspace, rows)
		}
	}
	return 0, errors.New("system.peers lists no new node")
}

func joinConfig(addresses ...string) *gocql.ClusterConfig {
	config := gocql.NewCluster(addresses...)
	config.ProtoVersion, config.Timeout, config.Consistency = 4, time.Minute, gocql.Quorum
	config.DefaultIdempotence, config.RetryPolicy = true, &gocql.ExponentialBackoffRetryPolicy{NumRetries: 8}
	config.Logger = gocql.NewLogger(gocql.LogLevelNone)
	return config
}

func joinSession(addresses ...string) (*gocql.Session, error) {
	return joinConfig(addresses...).CreateSession()
}

func sessionAt(address string) (*gocql.Session, error) {
	config := joinConfig(address)
	config.HostFilter = gocql.WhiteListHostFilter(address)
	return config.CreateSession()
}

// nodesOf returns the other nodes that one announces to drivers.
func nodesOf(address string) (nodes []string, err error) {
	session, err := sessionAt(address)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	var node string
	var tokens []string
	peers := session.Query(`SELECT rpc_address, tokens FROM system.peers`).Iter()
	for peers.Scan(&node, &tokens) {
		if len(tokens) > 0 {
			nodes = append(nodes, node)
		}
	}
	return nodes, peers.Close()
}

// joinValue follows from the key, and does not compress.
func joinValue(key int64) []byte {
	value, random := make([]byte, 0, joinRowBytes), rand.NewPCG(uint64(key), 0)
	for len(value) < joinRowBytes {
		value = binary.LittleEndian.AppendUint64(value, random.Uint64())
	}
	return value
}

func loadJoinRows(ctx context.Context, session *gocql.Session, keyspace string, rows int64, inFlight int) error {
	for _, statement := range []string{
		`CREATE KEYSPACE IF NOT EXISTS ` + keyspace + ` WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}`,
		`CREATE TABLE IF NOT EXISTS ` + keyspace + `.moved (k bigint PRIMARY KEY, v blob)`,
	} {
		if err := session.Query(statement).Exec(); err != nil {
			return err
		}
	}
	var next atomic.Int64
	writers, ctx := errgroup.WithContext(ctx)
	for range inFlight {
		writers.Go(func() error {
			for key := next.Add(1); key <= rows; key = next.Add(1) {
				// At ALL, so that no replica lacks rows that it would then not have to send.
				insert := session.Query(`INSERT INTO `+keyspace+`.moved (k, v) VALUES (?, ?)`, key, joinValue(key)).Consistency(gocql.All)
				if err := insert.ExecContext(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return writers.Wait()
}

func checkJoinRows(address, keyspace string, rows int64) error {
	session, err := sessionAt(address)
	if err != nil {
		return err
	}
	defer session.Close()
	for range joinSampleRows {
		key, value := 1+rand.Int64N(rows), []byte(nil)
		err := session.Query(`SELECT v FROM `+keyspace+`.moved WHERE k = ?`, key).Consistency(gocql.One).Scan(&value)
		if err != nil || !bytes.Equal(value, joinValue(key)) {
			return errors.Join(fmt.Errorf("the new node has a wrong row %d, or none", key), err)
		}
	}
	return nil
}
