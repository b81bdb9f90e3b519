//go:build deploy

package rehearsal

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAlertsFire(t *testing.T) {
	mustHold(t, run(t, "promtool", "test", "rules", "tests/deploy/rehearsal/testdata/alerts.yaml"), "SUCCESS")
}

// Prometheus checks a query only as part of a rule, so each becomes one.
func TestPrometheusAcceptsTheDashboardsQueries(t *testing.T) {
	text, err := os.ReadFile("deploy/monitoring/dashboard.json")
	check(t, err)
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	check(t, json.Unmarshal(text, &dashboard))
	var rules []map[string]string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"alert": panel.Title, "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	text, err = json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	check(t, err)
	path := filepath.Join(t.TempDir(), "rules.yaml")
	check(t, os.WriteFile(path, text, 0o644))
	if report := run(t, "promtool", "check", "rules", path); len(rules) == 0 || !strings.Contains(report, "SUCCESS") {
		t.Errorf("%d queries: %s", len(rules), report)
	}
}
