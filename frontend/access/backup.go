package access

import "flotilla/cql/schema"

// ReadRoles is needed to see the hashes of passwords.
var ReadRoles = on(schema.Select, schema.TableResource(schema.AuthKeyspace, "roles"))

// CheckSuperuser guards what no grant can stand for, such as bringing back a table together with its grants.
func (u *User) CheckSuperuser(action string) error {
	r := u.rightsIn(u.catalog.Schema())
	if r.refusal == nil && !r.unlimited {
		return unauthorized("Only a superuser may %s, and %s is none", action, r.name)
	}
	return r.refusal
}
