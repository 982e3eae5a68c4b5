package plan

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/gojq"
)

const (
	jqTimeout   = time.Second
	longestJQ   = 4096
	mostJQPaths = 100_000
)

// jqFunctions select and test. None builds a value larger than its input, or reads anything else.
var jqFunctions = strings.Fields(`select has in not any all IN isempty empty first last nth limit getpath recurse
	startswith endswith test contains inside index rindex length type keys to_entries
	ascii_downcase ascii_upcase ltrimstr rtrimstr split tostring tonumber
	values nulls booleans numbers strings arrays objects iterables scalars`)

// JQPaths compiles a jq path expression, such as .spec.containers[] | select(.name == "proxy").
// The function returns the fields of an object that it selects, and is safe for concurrent use.
// An expression that does not fit the object's shape selects nothing further there.
func JQPaths(expression string) (func(object map[string]any) ([]Pointer, error), error) {
	code, err := compileJQ(expression)
	if err != nil {
		return nil, fmt.Errorf("the jq expression %.200q is not valid: %w", expression, err)
	}
	return func(object map[string]any) ([]Pointer, error) {
		pointers, err := runJQ(code, object)
		if err != nil {
			return nil, fmt.Errorf("the jq expression %.200q %w", expression, err)
		}
		return pointers, nil
	}, nil
}

func compileJQ(expression string) (*gojq.Code, error) {
	if strings.TrimSpace(expression) == "" || len(expression) > longestJQ {
		return nil, fmt.Errorf("it must have 1 to %d characters", longestJQ)
	}
	query, err := gojq.Parse(expression)
	if err != nil {
		return nil, err
	}
	if err := onlySelects(reflect.ValueOf(query), false); err != nil {
		return nil, err
	}
	return gojq.Compile(&gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: "path", Args: []*gojq.Query{query}}}})
}

// onlySelects refuses whatever could double a value again and again. The library
// bounds no memory, and one tenant's expression runs in everyone's controller.
func onlySelects(node reflect.Value, constant bool) error {
	var below []reflect.Value
	switch node.Kind() {
	case reflect.Pointer:
		if node.IsNil() {
			return nil
		}
		if err := checkJQNode(node.Interface(), constant); err != nil {
			return err
		}
		switch node.Interface().(type) {
		case *gojq.Array, *gojq.Object:
			constant = true
		}
		below = append(below, node.Elem())
	case reflect.Struct:
		for _, field := range node.Fields() {
			below = append(below, field)
		}
	case reflect.Slice:
		for i := range node.Len() {
			below = append(below, node.Index(i))
		}
	}
	for _, next := range below {
		if err := onlySelects(next, constant); err != nil {
			return err
		}
	}
	return nil
}

func checkJQNode(node any, constant bool) error {
	var refused string
	switch node := node.(type) {
	case *gojq.FuncDef, *gojq.Import, *gojq.Reduce, *gojq.Foreach:
		refused = "def, import, reduce or foreach"
	case *gojq.Func:
		variable := strings.HasPrefix(node.Name, "$") && node.Name != "$ENV"
		if !variable && (!slices.Contains(jqFunctions, node.Name) || (node.Name == "recurse" && len(node.Args) > 0)) {
			refused = node.Name
		}
	case *gojq.String:
		if len(node.Queries) > 0 {
			refused = "string interpolation"
		}
	case *gojq.Query:
		if !slices.Contains([]gojq.Operator{
			0, gojq.OpPipe, gojq.OpComma, gojq.OpAlt, gojq.OpAnd, gojq.OpOr, gojq.OpEq, gojq.OpNe, gojq.OpGt, gojq.OpLt, gojq.OpGe, gojq.OpLe,
		}, node.Op) {
			refused = "the operator " + node.Op.String()
		}
	case *gojq.ObjectKeyVal:
		if node.Val == nil {
			refused = "an object that is not a constant"
		}
	case *gojq.Term:
		if node.Type == gojq.TermTypeFormat {
			refused = node.Format
		} else if constant && !slices.Contains([]gojq.TermType{
			gojq.TermTypeString, gojq.TermTypeNumber, gojq.TermTypeUnary, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNull,
			gojq.TermTypeArray, gojq.TermTypeObject,
		}, node.Type) {
			refused = "an array or object that is not a constant"
		}
	}
	if refused != "" {
		return fmt.Errorf("it may only select and test, and cannot use %s", refused)
	}
	return nil
}

// runJQ's errors never quote the library's, which quote the object.
func runJQ(code *gojq.Code, object map[string]any) ([]Pointer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), jqTimeout)
	defer cancel()
	var pointers []Pointer
	for results := code.RunWithContext(ctx, forJQ(object)); len(pointers) <= mostJQPaths; {
		result, more := results.Next()
		err, failed := result.(error)
		switch {
		case ctx.Err() != nil:
			return nil, fmt.Errorf("takes longer than %s", jqTimeout)
		case !more:
			return pointers, nil
		case failed && strings.HasPrefix(err.Error(), "invalid path"):
			return nil, errors.New("gives a value that is not a field of the object")
		case !failed:
			path, _ := result.([]any)
			pointers = append(pointers, pointersAlong(nil, object, path)...)
		}
	}
	return nil, fmt.Errorf("selects more than %d fields", mostJQPaths)
}

// forJQ copies a value with the one type of integer that the library knows.
func forJQ(value any) any {
	switch value := value.(type) {
	case int64:
		return int(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = forJQ(item)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = forJQ(field)
		}
		return fields
	}
	return value
}

// pointersAlong returns what exists of a jq path, whose indexes may count from the end or be ranges.
// The whole object is returned as its fields, so that no pointer is empty.
func pointersAlong(at Pointer, node any, path []any) (pointers []Pointer) {
	if fields, isMap := node.(map[string]any); isMap && len(at) == 0 && len(path) == 0 {
		for key := range fields {
			pointers = append(pointers, Pointer{key})
		}
		return pointers
	} else if len(path) == 0 {
		return []Pointer{at}
	}
	items, _ := node.([]any)
	position := func(value any, otherwise int) int {
		index, given := value.(int)
		if !given {
			return otherwise
		} else if index < 0 {
			return index + len(items)
		}
		return index
	}
	token, isKey := path[0].(string)
	if bounds, isRange := path[0].(map[string]any); isRange {
		start := max(position(bounds["start"], 0), 0)
		end, rest := min(position(bounds["end"], len(items)), len(items)), path[1:]
		if len(rest) > 0 {
			// The next index counts within the range.
			first := start
			if index, _ := rest[0].(int); index < 0 {
				first = end + index
			} else {
				first += index
			}
			start, end, rest = max(start, first), min(end, first+1), rest[1:]
		}
		for i := start; i < end; i++ {
			pointers = append(pointers, pointersAlong(append(slices.Clip(at), strconv.Itoa(i)), items[i], rest)...)
		}
		return pointers
	} else if !isKey {
		token = strconv.Itoa(position(path[0], -1))
	}
	if below, found := child(node, token); found {
		return pointersAlong(append(slices.Clip(at), token), below, path[1:])
	}
	return nil
}
