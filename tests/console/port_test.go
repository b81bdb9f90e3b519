package console

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"flotilla/frontend/console"
	"flotilla/tests/harness"
)

const createShop = "CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}"

var client = &http.Client{Transport: &http.Transport{}, Timeout: harness.Patience}

func urlOf(node *harness.Node) string { return "http://" + node.Address + ":9044" }

// send returns the status, which is zero if there was no answer. Headers are names and values in turn.
func send(node *harness.Node, method, path, body string, headers ...string) (status int, text string) {
	request, _ := http.NewRequest(method, urlOf(node)+path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(answer)
}

func queryBody(statement string) string {
	body, _ := json.Marshal(map[string]string{"statement": statement})
	return string(body)
}

func run(t *testing.T, node *harness.Node, statement string, headers ...string) {
	t.Helper()
	if status, text := send(node, http.MethodPost, "/api/query", queryBody(statement), headers...); status != http.StatusOK {
		t.Fatalf("%s: %d %s", statement, status, text)
	}
}

func awaitStatus(t *testing.T, node *harness.Node, path string, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if status, text := send(node, http.MethodGet, path, ""); status != want {
			return fmt.Errorf("%s: %d %s, want %d", path, status, text, want)
		}
		return nil
	})
}

// metric sums the series of the nodes whose lines begin with prefix.
func metric(prefix string, nodes ...*harness.Node) (sum float64) {
	for _, node := range nodes {
		_, page := send(node, http.MethodGet, "/metrics", "")
		for line := range strings.Lines(page) {
			if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
				value, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
				sum += value
			}
		}
	}
	return sum
}

func awaitMetric(t *testing.T, prefix string, atLeast float64, nodes ...*harness.Node) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := metric(prefix, nodes...); got < atLeast {
			return fmt.Errorf("%s is %v, want at least %v", prefix, got, atLeast)
		}
		return nil
	})
}

func checkManual(t *testing.T, node *harness.Node) {
	manual, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "monitoring.md"))
	if err != nil {
		t.Fatal(err)
	}
	names := func(pattern, text string) []string {
		found := map[string]bool{}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found[strings.TrimSuffix(match[1], "_bucket")] = true
		}
		return slices.Sorted(maps.Keys(found))
	}
	_, page := send(node, http.MethodGet, "/metrics", "")
	served := names(`# TYPE (\w+)`, page)
	for _, name := range names(`\b((?:flotilla|process|go)_\w+)`, string(manual)) {
		if !slices.Contains(served, name) {
			t.Errorf("the manual names %s, which does not exist", name)
		}
	}
	listed := names("(?m)^\\| `(\\w+)`", string(manual))
	for _, name := range served {
		if strings.HasPrefix(name, "flotilla_") && !slices.Contains(listed, name) {
			t.Errorf("the manual's tables lack %s", name)
		}
	}
}

func TestAClusterIsWatchedThroughTheLossOfItsNodes(t *testing.T) {
	cluster := harness.New(t, harness.Options{Nodes: 3, Flags: []string{"--raft-log-mib", "1"}})
	first, second, third := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	first.Launch()
	awaitStatus(t, first, "/livez", http.StatusOK)
	awaitStatus(t, first, "/readyz", http.StatusServiceUnavailable)
	cluster.StartAll()
	awaitStatus(t, first, "/readyz", http.StatusOK)
	checkManual(t, first)
	run(t, first, createShop)
	run(t, first, "CREATE TABLE shop.t (k int PRIMARY KEY, v text)")
	awaitMetric(t, "flotilla_raft_groups_led", 1, third)
	elections := metric("flotilla_raft_elections_total", first, second)

	third.Kill()
	harness.Eventually(t, func() error {
		if status, text := send(first, http.MethodGet, "/readyz", ""); status != http.StatusOK {
			t.Fatalf("with another node down: %d %s", status, text)
		}
		if led := metric("flotilla_raft_groups_led", first, second); led != 13 {
			return fmt.Errorf("%v groups have a leader", led)
		}
		return nil
	})
	awaitMetric(t, "flotilla_raft_elections_total", elections+1, first, second)
	awaitMetric(t, `flotilla_nodes{state="down"}`, 1, first)
	for k := range 40 { // more than the log keeps
		run(t, first, fmt.Sprintf("INSERT INTO shop.t (k, v) VALUES (%d, '%s')", k, strings.Repeat("v", 200_000)))
	}
	awaitMetric(t, "flotilla_raft_follower_lag_entries", 1, first, second)
	ranges, err := first.Run("ranges")
	if err != nil || strings.Count(ranges, third.Address+" (down)") != 12 || strings.Contains(ranges, "none") ||
		!regexp.MustCompile(`iB +127\S+ +[1-9]\d* `).MatchString(ranges) {
		t.Errorf("ranges shows no lag, no leader or no node down: %v\n%s", err, ranges)
	}
	awaitMetric(t, "flotilla_storage_flushes_total", 1, first)
	awaitMetric(t, "flotilla_raft_log_sync_seconds_count", 40, first)

	third.Launch()
	awaitStatus(t, third, "/readyz", http.StatusOK)
	awaitMetric(t, "flotilla_raft_snapshots_installed_total", 1, third)
	awaitMetric(t, "flotilla_raft_snapshots_sent_total", 1, first, second)

	second.Kill()
	third.Kill()
	awaitMetric(t, "flotilla_raft_groups_leaderless", 13, first)
	if status, _ := send(first, http.MethodPost, "/api/query", queryBody("SELECT * FROM shop.t WHERE k = 1")); status != http.StatusServiceUnavailable {
		t.Errorf("a read with no majority: %d", status)
	}
	awaitMetric(t, `flotilla_request_errors_total{error="unavailable",kind="read"}`, 1, first)
	awaitStatus(t, first, "/readyz", http.StatusOK)
}

func TestRequestsAreCountedAndLoggedWithoutTheirValues(t *testing.T) {
	node := harness.Start(t, harness.Options{Nodes: 1, Flags: []string{"--log-format", "json", "--slow-query", "1ns"}}).Nodes[0]
	run(t, node, createShop)
	run(t, node, "CREATE TABLE shop.t (k text PRIMARY KEY, v int)")
	session := harness.Connect(t, node.Address)
	for statement, kind := range map[string]string{
		"SELECT * FROM shop.t WHERE k = ? AND v = 31337 ALLOW FILTERING":     "read",
		"UPDATE shop.t SET v = 31337 WHERE k = ?":                            "write",
		"UPDATE shop.t SET v = 1 WHERE k = ? IF v = 31337":                   "conditional",
		"BEGIN BATCH DELETE FROM shop.t WHERE k IN (?, '31337') APPLY BATCH": "batch",
	} {
		series := fmt.Sprintf(`flotilla_requests_total{kind=%q}`, kind)
		before, sent := metric(series, node), 0.0
		shape := regexp.MustCompile(`'?\b(31337|1)\b'?`).ReplaceAllString(statement, "?")
		harness.Eventually(t, func() error { // the rate limit skips most
			if err := session.Query(statement, "hunter2").Exec(); err != nil {
				t.Fatal(err)
			}
			if sent++; !strings.Contains(node.Log(), shape) {
				return fmt.Errorf("%s is not in the log", shape)
			}
			return nil
		})
		if got := metric(series, node) - before; got < sent || got > sent && kind != "read" { // the driver reads too
			t.Errorf("%v of %v %s requests were counted", got, sent, kind)
		}
	}
	harness.Eventually(t, func() error {
		send(node, http.MethodPost, "/api/query", queryBody("ALTER ROLE r WITH PASSWORD hunter2"))
		if !strings.Contains(node.Log(), `"error":"invalid"`) {
			return fmt.Errorf("the failure is not in the log")
		}
		return nil
	})
	for line := range strings.Lines(node.Log()) {
		if !json.Valid([]byte(line)) || regexp.MustCompile(`hunter2|[ ']31337`).MatchString(line) {
			t.Errorf("not JSON, or not discreet: %s", line)
		}
	}

	const open = `flotilla_connections{protocol="cql"}`
	awaitMetric(t, open, 1, node)
	harness.Close(session)
	harness.Eventually(t, func() error {
		if count := metric(open, node); count != 0 {
			return fmt.Errorf("%v connections are open", count)
		}
		return nil
	})
}

func TestOnlyTheConsolesOwnPageIsServed(t *testing.T) {
	node := harness.Start(t, harness.Options{Nodes: 1, Flags: []string{"--http-hosts", "db.example"}}).Nodes[0]
	for _, test := range []struct {
		want    int
		headers []string
	}{
		{http.StatusOK, nil},
		{http.StatusOK, []string{"Host", "localhost:8080"}},
		{http.StatusOK, []string{"Host", "[::1]:9044"}},
		{http.StatusOK, []string{"Host", "DB.example.:9044"}},
		{http.StatusOK, []string{"Origin", urlOf(node)}},
		{http.StatusOK, []string{"Sec-Fetch-Site", "same-origin"}},
		{http.StatusForbidden, []string{"Host", "rebound.example:9044", "Sec-Fetch-Site", "same-origin"}},
		{http.StatusForbidden, []string{"Host", "127.0.0.1.rebound.example"}},
		{http.StatusForbidden, []string{"Origin", "http://" + node.Address + ":8080"}},
		{http.StatusForbidden, []string{"Origin", "null"}},
		{http.StatusForbidden, []string{"Sec-Fetch-Site", "same-site"}},
		{http.StatusForbidden, []string{"Sec-Fetch-Site", "cross-site"}},
	} {
		for _, route := range console.Routes {
			want := test.want
			if route.Guard == console.Open {
				want = http.StatusOK
			}
			if status, text := send(node, route.Method, route.Path, queryBody("USE system"), test.headers...); status != want {
				t.Errorf("%s with %q: %d %.100s, want %d", route.Path, test.headers, status, text, want)
			}
		}
	}
	for body, want := range map[string]int{
		"SELECT":                              http.StatusBadRequest,
		queryBody(""):                         http.StatusBadRequest,
		`{"consistency": "MOST"}`:             http.StatusBadRequest,
		queryBody(strings.Repeat(" ", 1<<20)): http.StatusRequestEntityTooLarge,
	} {
		if status, text := send(node, http.MethodPost, "/api/query", body); status != want {
			t.Errorf("%.30q: %d %s, want %d", body, status, text, want)
		}
	}
	if status, _ := send(node, http.MethodPost, "/api/query", queryBody("USE system"), "Content-Type", "text/plain"); status != http.StatusUnsupportedMediaType {
		t.Errorf("what a form can send gave %d", status)
	}
}
