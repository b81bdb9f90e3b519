package checkers

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"flotilla/tests/jepsen/history"
)

var functions = map[string]history.Function{
	"read": history.Read, "final": history.Read, "one": history.ReadAtOne, "write": history.Write, "cas": history.CompareAndSet,
	"add": history.Add, "delete": history.Delete, "transfer": history.Transfer, "truncate": history.Truncate,
	"column": history.AddColumn, "columns": history.ReadColumns,
}

// parse reads operations such as "cas 2 1 = 1". A semicolon starts one after all before it have returned, and an
// ampersand beside the last. A trailing "?" makes the outcome unknown, and "!" failed.
func parse(text string) (ops []history.Op) {
	for step, group := range strings.Split(text, ";") {
		for one := range strings.SplitSeq(group, "&") {
			words := strings.Fields(one)
			op := history.Op{Function: functions[words[0]], Final: words[0] == "final", Outcome: history.OK}
			op.Start, op.End = time.Duration(2*step), time.Duration(2*step+1)
			numbers := &op.Args
			for _, word := range words[1:] {
				switch word {
				case "=":
					numbers = &op.Result
				case "?":
					op.Outcome = history.Unknown
				case "!":
					op.Outcome = history.Failed
				default:
					n, err := strconv.ParseInt(word, 10, 64)
					if err != nil {
						panic(err)
					}
					*numbers = append(*numbers, n)
				}
			}
			ops = append(ops, op)
		}
	}
	return ops
}

func TestCheckers(t *testing.T) {
	const legal Kind = ""
	for _, suite := range []struct {
		name  string
		check Checker
		cases map[string]Kind
	}{
		{"view", View, map[string]Kind{
			"write 1 2 7; read =; write 1 0 8 ?; read = 1 0 8 1 2 7; final = 1 1 0 8 1 0 8": legal,
			"write 1 2 7; delete 1 1; final = 1 1 2 7; final = 0":                           legal,
			"write 1 2 7; delete 1 1; final = 1 1 2 7":                                      Drifted,
			"write 1 2 7; final = 0 1 2 7":                                                  Drifted,
			"write 1 2 7; write 1 0 8; read = 1 2 8":                                        Phantom,
			"write 1 2 7 !; read = 1 2 7":                                                   Phantom,
		}},
		{"register", Register, map[string]Kind{
			"read = 0; write 1; read = 1; cas 2 1 = 1; cas 3 1 = 0 2": legal,
			"write 1 & read = 0 & read = 1":                           legal,
			"write 1 ?; read = 0; read = 1":                           legal,
			"write 1; cas 2 1 ?; cas 3 7 ?; read = 2":                 legal,
			"write 1; write 2; read = 1":                              NotLinearizable,
			"write 1 ?; read = 1; read = 0":                           NotLinearizable,
			"write 1 !; read = 1":                                     NotLinearizable,
			"write 1 ?; read = 1; write 2; read = 1":                  NotLinearizable,
			"write 1; cas 2 1 = 1 & cas 3 1 = 1":                      NotLinearizable,
			"write 1; cas 2 1 = 0 2":                                  NotLinearizable,
			"write 1; cas 3 7 ?; read = 3":                            NotLinearizable,
		}},
		{"last write wins", LastWriteWins, map[string]Kind{
			"write 1 20; write 2 10; read = 1":                   legal,
			"write 1 20; cas 2 1 10 = 1; write 3 15; read = 2":   legal,
			"write 1 20; write 2 10; read = 2":                   NotLinearizable,
			"write 1 10; write 2 20; read = 1":                   NotLinearizable,
			"write 1 20; cas 2 1 10 = 1; read = 1":               NotLinearizable,
			"write 1 20 ?; read = 1; write 2 10; final = 2":      NotLinearizable,
			"write 1 20 ?; write 2 10; read = 2; final = 1":      legal,
			"write 1 20; cas 2 7 30 = 0 1; write 3 25; read = 3": legal,
		}},
		{"deletes", Deletes, map[string]Kind{
			"add 1; add 5; delete 0 3; add 2; read = 5":  legal,
			"add 63; delete 0 63; read =":                legal,
			"add 1; delete 1 1 ?; read = 1; read =":      legal,
			"add 1; delete 1 1; add 1; read = 1":         Resurrected,
			"add 1; delete 0 3 ?; read =; final = 1":     NotLinearizable,
			"add 1; add 2; delete 1 1; read =":           NotLinearizable,
			"add 1; delete 1 1 !; read = 1; final = 1 2": NotLinearizable,
		}},
		{"set", Set, map[string]Kind{
			"add 1; add 2 ?; add 3 !; one =; read = 1; final = 1 2": legal,
			"add 1 & read =":                 legal,
			"add 1; final =":                 Lost,
			"add 1 ?; read = 1; final =":     Lost,
			"add 1; read =; final = 1":       Stale,
			"add 1 !; final = 1":             Phantom,
			"one = 1; add 1":                 Phantom,
			"add 1; read = 1 9":              Phantom,
			"add 1; read !; one !; read = 1": legal,
		}},
		{"list", List, map[string]Kind{
			"add 1 & add 2; one = 2; read = 2 1":           legal,
			"add 1 ?; add 2; final = 2 1":                  legal,
			"add 1; final = 1 1":                           Duplicated,
			"add 1; add 2; final = 2 1":                    Reordered,
			"add 1 & add 2; read = 1 2; final = 2 1":       Reordered,
			"add 1 ?; add 2; read = 2; final = 1 2":        Reordered,
			"add 1; add 2; add 3; read = 1 2 3; final = 1": Lost,
		}},
		{"counter", Counter, map[string]Kind{
			"read = 0; add 0; add 1 ?; add 2; final = 17": legal,
			"add 0; add 1; final = 6":                     Duplicated,
			"add 0; add 1; final = 4":                     Lost,
			"add 0; add 1 !; final = 5":                   Phantom,
			"add 0; final = -1":                           Duplicated,
		}},
		{"batches", Batches, map[string]Kind{
			"add 1 ?; read 0 = 1; read 1 =; final 0 = 1; final 1 =; final 1 = 1; final 2 = 1": legal,
			"add 1 ?; final 0 = 1; final 1 = 1; final 2 =":                                    HalfBatch,
			"add 1; read 0 = 1; read 2 =":                                                     Stale,
			"add 1 !; read 1 = 1":                                                             Phantom,
		}},
		{"bank", Bank, map[string]Kind{
			"transfer 1 0 1 5 = 1; transfer 2 0 1 5 = 0; read = 95 105 100 100 1":  legal,
			"transfer 1 0 1 5 ?; read = 95 100 100 100 1":                          WrongBalance,
			"transfer 1 0 1 5 = 1; transfer 2 0 2 5 = 1; one = 95 105 105 100 1 2": WrongBalance,
			"transfer 1 0 1 5 = 0; read = 95 105 100 100 1":                        Phantom,
			"transfer 1 0 1 5 = 1; final = 100 100 100 100":                        Lost,
		}},
		{"table", Table, map[string]Kind{
			"add 1; truncate; add 2; read = 2":         legal,
			"add 1 & truncate & add 2; read = 1":       legal,
			"truncate ?; add 1; read =":                legal,
			"add 1; truncate; read = 1":                Resurrected,
			"truncate; add 1; final =":                 Lost,
			"add 1; truncate !; read =":                Stale,
			"column 1; column 2 ?; columns = 1":        legal,
			"column 1; column 2; columns = 2":          Stale,
			"column 1 !; add 1; read = 1; columns = 1": Phantom,
		}},
	} {
		for text, want := range suite.cases {
			got := Anomaly{Kind: legal}
			if found := EachKey(parse(text), suite.check); len(found) > 0 {
				got = found[0]
			}
			if got.Kind != want {
				t.Errorf("%s, %q: got %q (%s), want %q", suite.name, text, got.Kind, got.Detail, want)
			}
		}
	}
}

func TestUnexpectedErrorIsAnAnomaly(t *testing.T) {
	ops := parse("add 1 ?")
	ops[0].Unexpected = true
	if found := EachKey(ops, Set); len(found) != 1 || found[0].Kind != UnexpectedError {
		t.Fatalf("got %v", found)
	}
}

func TestEnough(t *testing.T) {
	for text, enough := range map[string]bool{
		"add 1; add 2; read =; one =":                                          true,
		"add 1; add 2 ?; add 3 !; read =; one =":                               false,
		"add 1; add 2; read =; read !; final =":                                false,
		"add 1; add 2; read =; read =; read !; read !; read !; read !":         true,
		"add 1; add 2; read =; read =; read !; read !; read !; read !; read !": false,
	} {
		if got := Enough("set", parse(text), 2); (got == nil) != enough {
			t.Errorf("%q: got %v", text, got)
		}
	}
}
