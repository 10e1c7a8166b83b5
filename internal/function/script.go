package function

// Script is a user's JavaScript function, called as udf.Name(...) or, if it is an aggregate, uda.Name(...).
type Script struct {
	Name      string
	Source    string
	Aggregate bool
	Returns   string // the declared result type; "" or "any" leaves the result as it is
}
