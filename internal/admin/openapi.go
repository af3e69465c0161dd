package admin

import (
	"reflect"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

const schemaPrefix = "#/components/schemas/"

var pathVariable = regexp.MustCompile(`\{(\w+)\}`)

// describeAPI returns the OpenAPI document.
func describeAPI(operations []operation, version string) *huma.OpenAPI {
	schemas := huma.NewMapRegistry(schemaPrefix, schemaName)
	schemas.RegisterTypeAlias(reflect.TypeFor[spec.Guard](), reflect.TypeFor[spec.ServiceGuard]()) // They share a schema.
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{
			Title:       "controlplane",
			Version:     version,
			Description: "A parameter shown in the query can also be a field of a JSON body, except where the body is a config file.",
		},
		Components: &huma.Components{
			Schemas:         schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
		},
	}

	for _, op := range operations {
		document.AddOperation(op.describe(schemas))
	}
	allowNull(schemas)
	return document
}

// schemaName keeps the config's Service, Certificate and Problem apart from the API's.
func schemaName(t reflect.Type, hint string) string {
	name := api.SchemaName(t, hint)
	if strings.Contains(t.String(), "spec.") && name != "Config" {
		return "Config" + name
	}
	return name
}

func (op operation) describe(schemas huma.Registry) *huma.Operation {
	problem := describeContent(schemas, "application/problem+json", reflect.TypeFor[api.Problem]())
	description := &huma.Operation{
		Method:      op.method,
		Path:        op.path,
		Summary:     op.summary,
		OperationID: huma.GenerateOperationID(op.method, op.path, none{}),
		Responses: map[string]*huma.Response{
			"200":     {Description: "OK", Content: describeContent(schemas, op.contentType, op.reply)},
			"default": {Description: "A problem", Content: problem},
		},
	}
	if op.role != anyone {
		description.Security = []map[string][]string{{"token": {string(op.role)}}}
	}

	text := &huma.Schema{Type: huma.TypeString}
	for _, variable := range pathVariable.FindAllStringSubmatch(op.path, -1) {
		description.Parameters = append(description.Parameters, &huma.Param{Name: variable[1], In: "path", Required: true, Schema: text})
	}
	if op.params == nil {
		return description
	}

	for _, p := range parametersOf(op.params) {
		description.Parameters = append(description.Parameters, p.describe(schemas))
	}
	if _, ok := op.params.FieldByName("IdempotencyKey"); ok {
		description.Parameters = append(description.Parameters, &huma.Param{Name: "Idempotency-Key", In: "header", Schema: text})
	}
	if _, ok := op.params.FieldByName("Data"); ok {
		content := describeContent(schemas, "application/yaml", reflect.TypeFor[spec.Config]())
		description.RequestBody = &huma.RequestBody{Required: true, Content: content}
	}
	return description
}

func (p parameter) describe(schemas huma.Registry) *huma.Param {
	schema := huma.SchemaFromField(schemas, p.StructField, "")
	schema.Nullable = false
	optional := strings.HasSuffix(p.Tag.Get("json"), ",omitempty")
	return &huma.Param{Name: p.name, In: "query", Description: schema.Description, Schema: schema, Required: !optional}
}

// describeContent describes a body. With a nil type, the body has no schema.
func describeContent(schemas huma.Registry, contentType string, t reflect.Type) map[string]*huma.MediaType {
	media := &huma.MediaType{}
	if t != nil {
		media.Schema = schemas.Schema(t, true, "")
	}
	return map[string]*huma.MediaType{contentType: media}
}

// allowNull corrects the generator, which assumes that a pointer to a struct is never null.
func allowNull(schemas huma.Registry) {
	for name, schema := range schemas.Map() {
		for _, field := range parametersOf(schemas.TypeFromRef(schemaPrefix + name)) {
			property := schema.Properties[field.name]
			pointsToStruct := field.Type.Kind() == reflect.Pointer && property.Ref != ""
			neverOmitted := field.Tag.Get("json") == field.name
			if pointsToStruct && neverOmitted {
				schema.Properties[field.name] = &huma.Schema{OneOf: []*huma.Schema{property, {Type: "null"}}}
			}
		}
	}
}
