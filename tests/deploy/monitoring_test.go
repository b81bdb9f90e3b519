package deploy

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"flotilla/tests/harness"
)

var (
	selector = regexp.MustCompile(`\b((?:flotilla|go|process)_\w+)(\{[^}]*\})?`)
	matcher  = regexp.MustCompile(`(\w+)=~?\\?"([^"\\]*)`)
)

func TestDashboardAndAlertsUseMetricsThatExist(t *testing.T) {
	response, err := http.Get("http://" + harness.Start(t, harness.Options{Nodes: 3}).Nodes[0].Address + ":9044/metrics")
	check(t, err)
	defer response.Body.Close()
	scraped, err := io.ReadAll(response.Body)
	check(t, err)

	for _, file := range []string{"dashboard.json", "alerts.yaml"} {
		text, err := os.ReadFile(filepath.Join(harness.Root(t), "deploy", "monitoring", file))
		check(t, err)
		selectors := selector.FindAllStringSubmatch(string(text), -1)
		if len(selectors) < 10 {
			t.Errorf("found only %d metrics in %s", len(selectors), file)
		}
		for _, found := range selectors {
			series := []string{found[1] + `[ {]`}
			for _, label := range matcher.FindAllStringSubmatch(found[2], -1) {
				for value := range strings.SplitSeq(label[2], "|") {
					if label[1] != "instance" { // which Prometheus adds
						series = append(series, found[1]+`\{.*\b`+label[1]+`="`+value+`"`)
					}
				}
			}
			for _, pattern := range series {
				if !regexp.MustCompile(`(?m)^` + pattern).Match(scraped) {
					t.Errorf("%s uses %s, and no series matches %s", file, found[0], pattern)
				}
			}
		}
	}
}
