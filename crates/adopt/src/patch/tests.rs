//! The rules on small files. The whole of a checkout is tested in `tests/checkout.rs`.

use super::*;

const HEALTH: &str = "\
- name: health
  command: curl --cacert /etc/origin/master/ca.crt {{ api_url }}/healthz/ready
  register: out
  until: out.stdout == 'ok'
";
const PORT: &str = "- wait_for: port={{ master_api_port }}\n";
const RESTART: &str = "- command: master-restart api\n";
const STOP: &str = "- service: name=origin-node state=stopped\n";
const START: &str = "- service: name=origin-node state=started\n";
const INSTALL: &str = "- package: name=origin-node state=latest\n";
const TASKS: &str = "roles/a/tasks/steps.yml";

fn parse(files: &[(&str, &str)]) -> Vec<Source> {
    files.iter().map(|(path, content)| Source::parse(path.into(), content).unwrap()).collect()
}

/// The files after the patch, and the reasons for what was left. A second patch must be empty.
fn adopt_all(files: &[(&str, &str)]) -> (Vec<String>, String) {
    let mut sources = parse(files);
    let left = apply(&mut sources, &mut History::default()).unwrap().left;
    assert_eq!(apply(&mut sources, &mut History::default()).unwrap().changed, []);
    (sources.iter().map(Source::content).collect(), left.into_iter().map(|note| note.text).collect())
}

fn adopted(tasks: &str) -> String {
    let (mut files, left) = adopt_all(&[(TASKS, tasks)]);
    assert_eq!(left, "");
    files.remove(0)
}

fn position(text: &str, part: &str) -> usize {
    text.find(part).unwrap_or_else(|| panic!("no `{part}` in:\n{text}"))
}

#[test]
fn what_is_unsure_stays_and_gets_a_reason() {
    let health = |old, new| HEALTH.replace(old, new);
    let ready = "- oc_obj: state=list kind=node name=a\n  register: n\n  until: n.results.Ready\n";
    for (tasks, reason) in [
        (health("curl", "curl --proxy p"), "curl's `--proxy`"),
        (health("curl", "curl {% if a %}-k{% endif %}"), "not a plain `curl`"),
        (health("{{ api_url }}", "https://broker.svc"), "a service in the cluster"),
        (health("{{ api_url }}", "{{ router }}"), "may not be that of a master's API"),
        (health("--cacert /etc/origin/master/ca.crt", "-k"), "no kubeconfig"),
        (health("== 'ok'", "!= 'ok'"), "its `until`"),
        (format!("{HEALTH}  async: 9\n"), "in the background"),
        (format!("{HEALTH}  args: {{creates: /a}}\n"), "`creates`"),
        (format!("{HEALTH}  retries: 1{{{{ a }}}}\n"), "neither numbers"),
        (format!("{HEALTH}  failed_when: out.rc > 7\n"), "its `failed_when` reads `out.rc`"),
        (format!("{HEALTH}  retries: &n 3\n- debug: {{msg: *n}}\n"), "would not survive"),
        (format!("- debug: &a {{msg: a}}\n{HEALTH}  vars: *a\n"), "alias"),
        ("- {command: master-restart api}\n".into(), "plain `- key: value` block"),
        (format!("{RESTART}  failed_when: a\n"), "`failed_when` of its own"),
        (format!("{STOP}{RESTART}"), "may have stopped the kubelet"),
        (format!("{HEALTH}- {{fail: a, when: out.rc != 0}}\n"), "written in braces"),
        (format!("{RESTART}  command: master-restart api\n"), "`command` twice"),
        ("- oc_adm_csr: state=approve\n".into(), "`oc_adm_csr`"),
        (PORT.into(), "no kubeconfig"),
        ("- wait_for: port=8443 state=drained\n  delegate_to: master\n".into(), "no state `drained`"),
        ("- local_action: wait_for port={{ master_api_port }}\n".into(), "`local_action`"),
        (ready.into(), "its `until`"),
        (ready.replace(".Ready", ""), "does not wait for Ready"),
        (
            "- command: oc get --raw /apis/a/v1\n  register: r\n  until: r.rc == 0\n".into(),
            "which kubeconfig",
        ),
        ("- template: src=a.j2 dest=/etc/origin/node/pods/a.yaml\n".into(), "not a file on the host"),
        ("- command: oc adm drain -l zone=a --config=k\n".into(), "of one node"),
        ("- command: oc adm drain a --config=k --dry-run=true\n".into(), "`--dry-run`"),
        ("- command: oc adm drain a --config=k\n  failed_when: false\n".into(), "`failed_when` of its own"),
        ("- command: \"{{ etcdctlv2 }} cluster-health\"\n".into(), "which members"),
        ("- command: cp old/member/snap/db /var/lib/etcd/member/snap/\n".into(), "into a backup"),
        ("- oc_csr_approve: nodename=a approve_all=yes\n".into(), "`approve_all`; fix this by hand"),
    ] {
        let (files, left) = adopt_all(&[(TASKS, &tasks)]);
        assert_eq!(files[0], tasks);
        position(&left, reason);
    }
}

#[test]
fn other_tasks_are_neither_changed_nor_reported() {
    for tasks in ["- wait_for: port=22\n", STOP, &format!("{STOP}{START}"), "a: 1\n", "", "- 1\n- []\n"] {
        assert_eq!(adopted(tasks), tasks);
    }
}

#[test]
fn a_call_of_oc_counts_towards_the_timeout_and_the_checkouts_own_calls_stay() {
    let tasks =
        "- command: oc get --raw /apis/a/v1 --config=k\n  register: r\n  until: r.rc == 0\n  retries: 60\n";
    position(&adopted(tasks), "holdfast_wait_timeout | default(600)");
    let own = "- wait_for_api:\n    timeout: 5\n";
    assert_eq!(adopted(own), own);
}

#[test]
fn a_byte_order_mark_and_crlf_are_kept() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let tasks = format!("# é\n{HEALTH}{RESTART}");
    assert_eq!(adopted(&windows(&tasks)), windows(&adopted(&tasks)));
    assert_eq!(adopted(tasks.trim_end()), adopted(&tasks));
}

#[test]
fn a_port_check_is_adopted_only_if_every_way_to_it_is_on_a_master() {
    let play = |hosts| format!("- hosts: {hosts}\n  tasks:\n  - import_role: name=a tasks_from=steps\n");
    for (other, expected) in [
        (play("oo_first_master"), true),
        (play("nodes"), false),
        (play("nodes") + "    when: inventory_hostname in groups['oo_masters']\n", true),
        (play("nodes") + "    when: inventory_hostname not in groups.oo_masters\n", false),
        (play("masters") + "    delegate_to: localhost\n", false),
    ] {
        let files = [(TASKS, PORT), ("playbooks/a.yml", &play("masters")), ("playbooks/b.yml", &other)];
        assert_eq!(adopt_all(&files).0[0].contains("wait_for_api"), expected, "{other}");
    }
}

#[test]
fn files_that_include_each_other_end() {
    let tasks = format!("- include_tasks: steps.yml\n{STOP}{INSTALL}{START}");
    position(&adopted(&tasks), "static_pod_cycle");
    let tasks = format!("- include_tasks: steps.yml\n{PORT}");
    adopt_all(&[(TASKS, &tasks)]);
}

#[test]
fn readers_are_adapted_until_the_name_is_registered_again() {
    let reader = "- fail:\n  when: out.rc != 0\n";
    let again = "- command: id\n  register: out\n  until: out.rc == 0\n";
    let tasks = adopted(&format!("{HEALTH}{reader}{again}{reader}"));
    assert!(tasks.ends_with(&format!("- fail:\n  when: out is failed\n{again}{reader}")), "{tasks}");
}

#[test]
fn a_reader_in_another_file_is_adapted_if_it_can_mean_no_other_task() {
    let reader = ("playbooks/b.yml", "- fail:\n  when: out.rc != 0\n");
    assert_eq!(adopt_all(&[(TASKS, HEALTH), reader]).0[1], "- fail:\n  when: out is failed\n");
    let namesake = ("playbooks/c.yml", "- command: id\n  register: out\n");
    let (files, left) = adopt_all(&[(TASKS, HEALTH), reader, namesake]);
    assert_eq!(files[..2], [HEALTH, reader.1]);
    position(&left, "other tasks register too");
}

#[test]
fn rewrites_of_the_same_lines_take_turns() {
    let tasks = adopted(&format!("{HEALTH}{RESTART}  when: out.rc == 0\n"));
    assert!(position(&tasks, "static_pod_cycle") < position(&tasks, "when: out is succeeded"));
}

#[test]
fn a_restart_moves_behind_the_start_of_the_kubelet_with_its_comment() {
    let tasks = adopted(&format!("# why\n{RESTART}\n{START}"));
    assert!(tasks.starts_with(&format!("{START}\n# why\n- static_pod_cycle:")), "{tasks}");
}

#[test]
fn a_kubelet_that_loses_its_credentials_keeps_an_api() {
    let wipe = "- file: path=/etc/origin/node/certificates state=absent\n";
    assert!(!adopted(&format!("{STOP}{INSTALL}{START}")).contains("wait_for_api"));
    let tasks = adopted(&format!("{STOP}{INSTALL}{wipe}{START}"));
    let steps = ["length >= 3", "wait_for_api", "holdfast_other_api.cause is defined", STOP];
    assert!(steps.map(|step| position(&tasks, step)).is_sorted(), "{tasks}");
}

#[test]
fn pods_are_awaited_after_a_start_in_the_background_is_over() {
    let job = "  async: 300\n  poll: 0\n  register: job\n- async_status: jid={{ job.ansible_job_id }}\n";
    let tasks = adopted(&format!("{STOP}{INSTALL}{START}{job}"));
    assert!(position(&tasks, "async_status") < position(&tasks, "Wait until the new kubelet"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let error = |text: &str| Source::parse(TASKS.into(), text).unwrap_err();
    position(&error(&"- ".repeat(65)), "limit of 64 levels");
    position(&error("a: 1\n---\nb: 2\n"), "more than one");
    position(&error("a: 1\rb: 2\r"), "carriage return");
    for task in [PORT, STOP] {
        let many = apply(&mut parse(&[(TASKS, &task.repeat(MAX_PLACES + 1))]), &mut History::default());
        assert!(matches!(many, Err(Error::TooLarge(_))));
    }
}

/// Whatever a fork did to the files: no panic, valid YAML, every comment kept, and no second patch.
#[test]
fn mutated_files_are_patched_soundly_or_left() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/adopt/checkout");
    let fixture = crate::checkout::Checkout::read(&root).unwrap().sources;
    let scraps =
        ["# é", " # x", "{{", "}}", "'", "\"", "- ", ": ", "&a ", "*a", "[", "}", "|", "? ", "\n", "é"];
    let comments = |source: &Source| -> BTreeSet<String> {
        let lines = 0..source.content().lines().count();
        lines.filter_map(|line| source.comment_on(line)).map(String::from).collect()
    };
    let mut random = fastrand::Rng::with_seed(6);
    let mut patched = 0;
    for _ in 0..1500 {
        let original = random.choice(&fixture).unwrap();
        let mut lines: Vec<_> = original.content().lines().map(String::from).collect();
        for _ in 0..random.usize(1..4) {
            let (line, other) = (random.usize(..lines.len()), random.usize(..lines.len()));
            let column = lines[line].floor_char_boundary(random.usize(..=lines[line].len()));
            match random.u8(..4) {
                0 => lines[line].truncate(column),
                1 => lines.swap(line, other),
                2 => lines.insert(line, lines[other].clone()),
                _ => lines[line].insert_str(column, random.choice(scraps).unwrap()),
            }
        }
        let text = lines.join("\n");
        let Ok(source) = Source::parse(original.path.clone(), &text) else { continue };
        let before = comments(&source);
        let mut sources = [source];
        patched += apply(&mut sources, &mut History::default())
            .unwrap_or_else(|error| panic!("{error}\n{text}"))
            .changed
            .len();
        assert!(comments(&sources[0]).is_superset(&before), "{text}");
        assert_eq!(apply(&mut sources, &mut History::default()).unwrap().changed, [], "{text}");
    }
    assert!(patched > 300, "only {patched} tasks were patched");
}
