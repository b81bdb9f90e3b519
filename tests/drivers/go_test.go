package drivers

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/apache/cassandra-gocql-driver/v2/lz4"
	"github.com/apache/cassandra-gocql-driver/v2/snappy"
	"gopkg.in/inf.v0"

	"flotilla/tests/harness"
)

const insertReading = "INSERT INTO readings (sensor, taken, value) VALUES (?, ?, ?)"

var check = harness.Check

func connect(t *testing.T, config *gocql.ClusterConfig) *gocql.Session {
	config.Keyspace = "drivers"
	return harness.Open(t, config)
}

func TestGo(t *testing.T) {
	cluster, other := startCluster(t)
	contactPoint := cluster.Nodes[0]
	session := connect(t, cluster.As(user, password, gocql.NewCluster(contactPoint.Address)))
	t.Run("metadata", func(t *testing.T) { checkMetadata(t, session) })
	t.Run("types", func(t *testing.T) { checkTypes(t, session) })
	t.Run("batch and paging", func(t *testing.T) { checkBatchAndPaging(t, session) })
	t.Run("conditions and errors", func(t *testing.T) { checkConditionsAndErrors(t, session) })
	t.Run("trace", func(t *testing.T) {
		var trace bytes.Buffer
		check(t, session.Query("SELECT * FROM readings WHERE sensor = 1").Trace(gocql.NewTraceWriter(session, &trace)).Exec())
		if !strings.Contains(trace.String(), "Rows returned: 10") {
			t.Errorf("got the trace %q", &trace)
		}
	})
	for version, compressors := range map[int][]gocql.Compressor{
		3: {nil}, 4: {nil, lz4.LZ4Compressor{}, snappy.SnappyCompressor{}}, 5: {nil, lz4.LZ4Compressor{}},
	} {
		for _, compressor := range compressors {
			t.Run(fmt.Sprintf("version %d %T", version, compressor), func(t *testing.T) {
				config := cluster.As(user, password, gocql.NewCluster(contactPoint.Address))
				config.ProtoVersion, config.Compressor = version, compressor
				session := connect(t, config)
				checkTypes(t, session)
				checkLargeValue(t, session)
			})
		}
	}
	contactPoint.Kill()
	checkNodeDeath(t, session)
	checkWrites(t, other)
}

func checkMetadata(t *testing.T, session *gocql.Session) {
	if hosts := session.GetHosts(); len(hosts) != 3 || slices.ContainsFunc(hosts, func(h *gocql.HostInfo) bool { return !h.IsUp() }) {
		t.Errorf("got the hosts %v", hosts)
	}
	check(t, session.Query("CREATE TABLE added (a int, b int, PRIMARY KEY (a, b))").Exec())
	harness.Eventually(t, func() error {
		keyspace, err := session.KeyspaceMetadata("drivers")
		if err != nil {
			return err
		}
		if added := keyspace.Tables["added"]; added == nil || len(added.ClusteringColumns) != 1 || keyspace.UserTypes["address"] == nil {
			return fmt.Errorf("got the keyspace %+v", keyspace)
		}
		return nil
	})
}

func everyType() map[string]any {
	parseUUID := func(text string) gocql.UUID {
		id, _ := gocql.ParseUUID(text)
		return id
	}
	varint, _ := new(big.Int).SetString("123456789012345678901234567890", 10)
	return map[string]any{
		"an_ascii":    "plain",
		"a_bigint":    int64(-9007199254740993),
		"a_blob":      []byte{0x00, 0xFF},
		"a_boolean":   true,
		"a_date":      time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC),
		"a_decimal":   inf.NewDec(123450, 2),
		"a_double":    0.1,
		"a_duration":  gocql.Duration{Months: 14, Days: 3, Nanoseconds: 5},
		"a_float":     float32(1.5),
		"an_inet":     net.ParseIP("2001:db8::1"),
		"an_int":      -2147483648,
		"a_smallint":  int16(-300),
		"a_text":      "naïve ⛵",
		"a_time":      13*time.Hour + 30*time.Minute + 54*time.Second + 7,
		"a_timestamp": time.Date(2024, 2, 29, 12, 0, 0, 123e6, time.UTC),
		"a_timeuuid":  parseUUID("50554d6e-29bb-11e5-b345-feff819cdc9f"),
		"a_tinyint":   int8(-7),
		"a_uuid":      parseUUID("123e4567-e89b-42d3-a456-426614174000"),
		"a_varint":    varint,
		"a_list":      []int{3, 1, 3},
		"a_set":       []string{"a", "b"},
		"a_map":       map[string][]int{"k": {1, 2}},
		"a_tuple":     []any{1, "one"},
		"an_address":  map[string]any{"street": "Quay", "number": 9},
		"a_vector":    []float32{0.5, -1, 2},
	}
}

func checkTypes(t *testing.T, session *gocql.Session) {
	want := everyType()
	names := slices.Sorted(maps.Keys(want))
	var values []any
	var markers []string
	for _, name := range names {
		// This driver cannot bind a whole tuple to one marker.
		if fields, ok := want[name].([]any); ok {
			values, markers = append(values, fields...), append(markers, "(?, ?)")
		} else {
			values, markers = append(values, want[name]), append(markers, "?")
		}
	}
	insert := fmt.Sprintf("INSERT INTO every_type (id, %s) VALUES (1, %s)", strings.Join(names, ", "), strings.Join(markers, ", "))
	check(t, session.Query(insert, values...).Exec())
	for id := range 2 {
		got := map[string]any{}
		check(t, session.Query("SELECT * FROM every_type WHERE id = ?", id).MapScan(got))
		got["a_tuple"] = []any{got["a_tuple[0]"], got["a_tuple[1]"]}
		for _, name := range names {
			if !reflect.DeepEqual(got[name], want[name]) {
				t.Errorf("row %d, %s: got %#v, want %#v", id, name, got[name], want[name])
			}
		}
	}
	var before, after int64
	const selectTotal = "SELECT sum(total) FROM totals WHERE id = 1"
	check(t, session.Query(selectTotal).Scan(&before))
	check(t, session.Query("UPDATE totals SET total = total + ? WHERE id = 1", 5).Exec())
	if check(t, session.Query(selectTotal).Scan(&after)); after != before+5 {
		t.Errorf("the counter went from %d to %d", before, after)
	}
}

// checkLargeValue sends and gets more than a segment holds.
func checkLargeValue(t *testing.T, session *gocql.Session) {
	want, got := strings.Repeat(t.Name(), 20_000), ""
	check(t, session.Query(insertReading, 10, 0, want).Exec())
	if check(t, session.Query("SELECT value FROM readings WHERE sensor = 10").Scan(&got)); got != want {
		t.Errorf("got %d bytes back, not the same %d", len(got), len(want))
	}
}

func checkBatchAndPaging(t *testing.T, session *gocql.Session) {
	batch := session.Batch(gocql.LoggedBatch)
	var want, got []int
	for i := range 50 {
		batch.Query(insertReading, i%5, i, "batched")
		want = append(want, i)
	}
	check(t, batch.Exec())
	rows := session.Query("SELECT taken FROM readings").PageSize(7).Iter()
	firstPage := rows.NumRows()
	for taken := 0; rows.Scan(&taken); {
		got = append(got, taken)
	}
	check(t, rows.Close())
	if slices.Sort(got); firstPage != 7 || !slices.Equal(got, want) {
		t.Errorf("got %v, of which %d on the first page", got, firstPage)
	}
}

func checkConditionsAndErrors(t *testing.T, session *gocql.Session) {
	for _, value := range []string{"first", "second"} {
		current := map[string]any{}
		applied, err := session.Query(insertReading+" IF NOT EXISTS", 9, 0, value).MapScanCAS(current)
		if check(t, err); applied != (value == "first") || !applied && current["value"] != "first" {
			t.Errorf("the %s insert: applied %v, with %v", value, applied, current)
		}
	}
	err := session.Query("SELECT * FROM missing").Exec()
	if refusal, ok := errors.AsType[gocql.RequestError](err); !ok || refusal.Code() != gocql.ErrCodeInvalid {
		t.Errorf("an unknown table: got %v", err)
	}
}

func checkNodeDeath(t *testing.T, session *gocql.Session) {
	// By default this driver retries nothing, so a request that it gave to the dead node's socket would fail.
	harness.Eventually(t, func() error {
		if slices.ContainsFunc(session.GetHosts(), func(h *gocql.HostInfo) bool { return !h.IsUp() }) {
			return nil
		}
		return errors.New("the driver has not noticed the death")
	})
	for sensor := 100; sensor < 200; sensor++ {
		var value string
		check(t, session.Query(insertReading, sensor, 0, "after").Exec())
		if check(t, session.Query("SELECT value FROM readings WHERE sensor = ?", sensor).Scan(&value)); value != "after" {
			t.Errorf("sensor %d: got %q", sensor, value)
		}
	}
}
