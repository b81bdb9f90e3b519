package plan

import (
	"slices"
	"testing"

	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
)

// FuzzPlan demands that any statement is refused as the client's mistake, or has a type for each marker and binds.
func FuzzPlan(f *testing.F) {
	for _, seed := range []string{
		"SELECT c, m[1], ttl(v) FROM t WHERE k IN (1, ?) AND (c) > (?) GROUP BY k, c ORDER BY c DESC PER PARTITION LIMIT 1 LIMIT ?",
		"SELECT DISTINCT k, s FROM t WHERE token(k) > ? AND s IN ? ALLOW FILTERING",
		"SELECT count(*) FROM t WHERE m[?] = 1 AND e CONTAINS ? AND c IN (1, 2) ALLOW FILTERING",
		"INSERT INTO t (k, c, u) VALUES (?, 1, {x: ?}) IF NOT EXISTS USING TTL ?",
		`INSERT INTO t JSON '{"k": 1, "c": 2, "l": [3]}' DEFAULT UNSET USING TIMESTAMP ?`,
		"UPDATE t SET l = ? + l, l[0] = ?, m -= {1}, u.y = ? WHERE k = 1 AND c = ? IF v IN ? AND m[?] > 1",
		"BEGIN BATCH USING TIMESTAMP ? DELETE e[?], s FROM t WHERE k = 1 AND c = 1 DELETE FROM t WHERE k = 2 AND c > ? APPLY BATCH",
		"UPDATE n SET hits = hits - ? WHERE k IN ?",
	} {
		f.Add(seed, intOne)
	}
	catalog := writeCatalog(f)
	f.Fuzz(func(t *testing.T, text string, value []byte) {
		variables, bind, err := planAny(catalog, text)
		for i, variable := range variables {
			if variable.Type == nil {
				t.Fatalf("marker %d has no type", i)
			}
		}
		errs := []error{err}
		if err == nil {
			for _, bound := range [][]byte{value, nil, expr.Unset} {
				errs = append(errs, bind(slices.Repeat([][]byte{bound}, len(variables))))
			}
		}
		for _, err := range errs {
			if err != nil && cqlerr.From(err).Code == cqlerr.ServerError {
				t.Fatal(err)
			}
		}
	})
}

// planAny plans a write, or a SELECT as if it were from the table t.
func planAny(catalog *schema.Catalog, text string) (_ []expr.ColumnSpec, bind func(values [][]byte) error, _ error) {
	tree, _ := syntax.Parse(text)
	if query, ok := tree.(*syntax.Select); ok {
		s, err := NewSelect(catalog, catalog.Table("ks", "t"), query)
		if err != nil {
			return nil, nil, err
		}
		return s.Variables, func(values [][]byte) error { return s.Bind(new(Query), values) }, nil
	}
	w, err := tryWrite(catalog, text)
	if err != nil {
		return nil, nil, err
	}
	return w.Variables, func(values [][]byte) error { return bindWrite(w, new(BoundWrite), values...) }, nil
}
