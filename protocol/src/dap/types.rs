//! The bodies that we read, with only the fields that we use. Integers are signed: adapters send -1.

use std::collections::BTreeMap;

use serde_json::Value;

use super::lenient::lenient;

lenient! {
    Capabilities {
        supports_configuration_done_request: bool,
        supports_function_breakpoints: bool,
        supports_conditional_breakpoints: bool,
        supports_exception_info_request: bool,
        supports_set_expression: bool,
        supports_set_variable: bool,
        supports_stepping_granularity: bool,
        supports_cancel_request: bool,
        exception_breakpoint_filters: Vec<ExceptionFilter> as list,
    }
    ExceptionFilter { filter: String, default: bool }

    Stopped {
        reason: String,
        description: String,
        text: String,
        thread_id: Option<i64>,
        hit_breakpoint_ids: Vec<i64> as list,
    }
    Exited { exit_code: Option<i64> }
    Output { category: String, output: String }
    Process { system_process_id: Option<u32>, is_local_process: Option<bool> }
    ThreadEvent { reason: String, thread_id: i64 }
    BreakpointEvent { reason: String, breakpoint: Breakpoint }

    RunInTerminal { args: Vec<String> as list, cwd: String, env: BTreeMap<String, Option<String>> }
    StartDebugging { request: String, configuration: Value }

    Source { path: String, source_reference: i64 }
    Breakpoints { breakpoints: Vec<Breakpoint> as list }
    Breakpoint { id: Option<i64>, verified: bool, message: String, line: i64, source: Source }
    Threads { threads: Vec<Thread> as list }
    Thread { id: i64, name: String }
    StackTrace { stack_frames: Vec<StackFrame> as list, total_frames: i64 }
    StackFrame {
        id: i64,
        name: String,
        line: i64,
        source: Source,
        instruction_pointer_reference: String,
        presentation_hint: String,
    }
    Scopes { scopes: Vec<Scope> as list }
    Scope { name: String, presentation_hint: String, variables_reference: i64, expensive: bool }
    Variables { variables: Vec<Variable> as list }
    Variable {
        name: String,
        value: String,
        r#type: String,
        variables_reference: i64,
        indexed_variables: Option<u64>,
    }
    Evaluation { result: String, r#type: String, variables_reference: i64, indexed_variables: Option<u64> }
    ExceptionInfo { exception_id: String, description: String, break_mode: String }

    /// The body of a failed response.
    Failure { error: FailureDetail }
    FailureDetail { format: String, variables: BTreeMap<String, String> }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_field_or_element_loses_only_itself() {
        let body = r#"{"stackFrames":[{"id":"7","line":-1,"source":null,"name":3},5,{"id":8}]}"#;
        let trace: StackTrace = serde_json::from_str(body).unwrap();
        let read: Vec<_> = trace.stack_frames.iter().map(|frame| (frame.id, frame.line)).collect();
        assert_eq!(read, [(7, -1), (8, 0)]);
    }
}
