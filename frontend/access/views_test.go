package access_test

import (
	"testing"

	"flotilla/cql/cqlerr"
)

func TestAViewHasThePermissionsOfItsTable(t *testing.T) {
	const (
		read  = "SELECT * FROM shop.by_v"
		alter = "ALTER MATERIALIZED VIEW shop.by_v WITH comment = 'c'"
		drop  = "DROP MATERIALIZED VIEW shop.by_v"
	)
	r := newRig(t)
	owner := r.newUser("ann", "ALTER ON shop.carts")
	owner.must("CREATE MATERIALIZED VIEW shop.by_v AS SELECT * FROM shop.carts WHERE k IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, k)")
	owner.refused(cqlerr.Unauthorized, read, "GRANT SELECT ON shop.by_v TO ann")
	r.newUser("bob", "ALL ON shop.by_v", "ALL ON shop.orders").refused(cqlerr.Unauthorized, read, alter, drop)

	reader := r.newUser("cat", "SELECT ON shop.carts")
	prepared, err := reader.session.Prepare(read, "")
	r.check(err)
	r.root.must("TRUNCATE shop.carts")
	r.check(reader.execute(prepared))
	reader.refused(cqlerr.Unauthorized, alter, drop)
	owner.must(alter, drop)
}
