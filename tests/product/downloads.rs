//! Downloads that break, are throttled, go through a proxy or need a token.

use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::editor::{CALLER, Editor, Project, checkpoint, complaint, eventually, files_in};
use crate::hub::{COMMIT, Hub, Reply, fixture, socks_proxy};

const WEIGHTS: &str = "model.safetensors";

fn model() -> std::path::PathBuf {
    fixture("tiny-llama-narrow")
}

fn setup(project: &Project, hub: &Hub) -> Command {
    let mut command = project.with_empty_cache(&["setup", "--set=model=some/llama"]);
    // Named weights spare the fitting. They are another model's, which is found out only once this one is loaded.
    let weights = concat!(env!("CARGO_MANIFEST_DIR"), "/models/smollm2-135m");
    command.arg(format!("--set=weights={weights}")).env("HF_ENDPOINT", &hub.address);
    command
}

fn fetches_the_model(project: &Project, command: &mut Command) {
    let said = complaint(command.output());
    assert!(said.contains("fitted to another model"), "{said}");
    let stored = project.path("../cache/some--llama").join(WEIGHTS);
    assert!(std::fs::read(stored).unwrap() == std::fs::read(model().join(WEIGHTS)).unwrap());
    std::fs::remove_dir_all(project.path("../cache")).unwrap();
}

#[test]
fn a_download_goes_on_from_where_it_dropped_however_often() {
    let (project, size) = (Project::new(&[]), model().join(WEIGHTS).metadata().unwrap().len() as usize);
    let step = size / 10 + 1;
    let hub = Hub::altering(model(), move |request, reply| {
        reply.sent = if request.route.ends_with(WEIGHTS) { step } else { usize::MAX };
    });
    fetches_the_model(&project, &mut setup(&project, &hub));
    let ranges: Vec<_> = hub.asked(WEIGHTS).iter().map(|request| request.header("range").map(String::from)).collect();
    let expected: Vec<_> = (0..10).map(|part| (part > 0).then(|| format!("bytes={}-", part * step))).collect();
    assert_eq!(ranges, expected);

    let heedless = Hub::altering(model(), move |request, reply| {
        if request.route.ends_with(WEIGHTS) {
            let (body, sent) = (std::fs::read(model().join(WEIGHTS)).unwrap(), step * 9 * (request.earlier + 1));
            *reply = Reply { body, sent, ..Reply::empty(200, "Accept-Ranges: none") };
        }
    });
    fetches_the_model(&project, &mut setup(&project, &heedless));
}

#[test]
fn a_later_run_goes_on_from_what_an_earlier_one_left_unless_that_is_wrong() {
    let project = Project::new(&[]);
    let right = std::fs::read(checkpoint().join("config.json")).unwrap();
    for (left, ranges) in [(&right[..600], vec![Some("bytes=600-")]), (b"wrong", vec![Some("bytes=5-"), None])] {
        let hub = Hub::altering(checkpoint(), |request, reply| {
            if !request.route.ends_with("config.json") {
                *reply = Reply::empty(404, "Server: none");
            }
        });
        let folder = format!("../cache/{}", checkpoint().file_name().unwrap().display());
        std::fs::remove_dir_all(project.path("../cache")).ok();
        project.write(&format!("{folder}/config.json.part"), left);
        let said = complaint(project.with_empty_cache(&["setup"]).env("HF_ENDPOINT", &hub.address).output());
        assert!(said.contains("tokenizer.json: 404"), "{said}");
        assert_eq!(hub.asked("config.json").iter().map(|request| request.header("range")).collect::<Vec<_>>(), ranges);
        assert_eq!(std::fs::read(project.path(&folder).join("config.json")).unwrap(), right);
    }
}

#[test]
fn a_busy_hub_is_asked_again_no_sooner_than_it_says() {
    let project = Project::new(&[]);
    let hub = Hub::altering(model(), |request, reply| match (request.earlier, request.route.ends_with(WEIGHTS)) {
        (0, true) => *reply = Reply::empty(429, "Retry-After: 2"),
        (0, false) => *reply = Reply::empty(503, "Retry-After: Wed, 21 Oct 2015 07:28:00 GMT"),
        _ => {}
    });
    fetches_the_model(&project, &mut setup(&project, &hub));
    let asked = hub.asked(WEIGHTS);
    assert!(asked[1].time - asked[0].time >= Duration::from_secs(2));

    let closed = Hub::altering(model(), |_, reply| *reply = Reply::empty(429, "Retry-After: 7200"));
    assert!(complaint(setup(&project, &closed).output()).contains("try again in 120 minutes"));
}

#[test]
fn a_proxy_is_used_or_named_and_never_bypassed() {
    let project = Project::new(&[]);
    let (direct, behind) = (Hub::serving(model()), Hub::serving(model()));
    fetches_the_model(&project, setup(&project, &direct).env("ALL_PROXY", socks_proxy(&behind)));
    let refusing = Hub::altering(model(), |_, _| panic!("this proxy drops every connection"));
    for (variable, proxy) in [("ALL_PROXY", "gopher://ann:hunter2@127.0.0.1"), ("https_proxy", "not a URL")] {
        let said = complaint(setup(&project, &direct).env(variable, proxy).output());
        assert!(said.contains(variable) && !said.contains("hunter2"), "{said}");
    }
    let said = complaint(setup(&project, &direct).env("HTTP_PROXY", &refusing.address).output());
    assert!(said.contains("through the proxy in HTTP_PROXY"), "{said}");
    assert!(direct.asked("").is_empty());
}

#[test]
fn a_stored_token_follows_redirects_on_the_hub_and_goes_nowhere_else() {
    let project = Project::new(&[("../hf/token", "hf_stored\n")]);
    let store = Hub::serving(model());
    let elsewhere = store.address.clone();
    let gated = Hub::altering(model(), move |request, reply| {
        let route = &request.route;
        if request.header("authorization") != Some("Bearer hf_stored") {
            *reply = Reply::empty(401, "WWW-Authenticate: Bearer");
        } else if route.starts_with("/some/") {
            *reply = Reply::empty(307, &format!("Location: /moved{route}"));
        } else if route.ends_with(WEIGHTS) {
            *reply = Reply::empty(302, &format!("Location: {elsewhere}{route}"));
        }
    });
    fetches_the_model(&project, &mut setup(&project, &gated));
    assert_eq!(store.asked("").iter().map(|request| request.header("authorization")).collect::<Vec<_>>(), [None]);
    assert!(complaint(setup(&project, &gated).env("HF_TOKEN", "hf_other").output()).contains("hf auth login"));

    let public = Hub::altering(model(), |request, reply| {
        if request.header("authorization").is_some() {
            *reply = Reply::empty(401, "WWW-Authenticate: Bearer error=invalid_token");
        }
    });
    fetches_the_model(&project, &mut setup(&project, &public));
}

#[test]
fn a_model_that_the_hubs_clients_have_cached_is_not_downloaded_even_offline() {
    let project = Project::new(&[("../hf/hub/models--some--llama/refs/main", COMMIT)]);
    for file in files_in(&model()) {
        let name = format!("../hf/hub/models--some--llama/snapshots/{COMMIT}/{}", file.file_name().unwrap().display());
        project.write(&name, std::fs::read(file).unwrap());
    }
    let hub = Hub::serving(model());
    fetches_the_model(&project, setup(&project, &hub).env("HF_HUB_OFFLINE", "1"));
    assert!(hub.asked("").is_empty());
    fetches_the_model(&project, &mut setup(&project, &hub));
    assert!(hub.asked("/resolve/").is_empty());
}

#[test]
fn while_a_download_stalls_requests_say_so_and_the_server_still_ends() {
    let project = Project::new(&[("books.py", "def open_books():\n    \"\"\"Opens the books.\"\"\"\n    pass\n")]);
    let hub = Hub::altering(checkpoint(), |_, _| std::thread::park());
    // The second server waits for the first one's download.
    let editors = ["Downloading config.json", "Waiting for another attune"].map(|cause| {
        let mut command = project.with_empty_cache(&["serve"]);
        command.env("HF_ENDPOINT", &hub.address);
        let mut editor = Editor::start(&project, command, json!({}));
        editor.open("a.py", &format!("{}# TODO: close the books$0\n", CALLER.replace("$0", "x")));
        eventually("the request", || !hub.asked("").is_empty());
        for method in ["attune/explain", "attune/scaffold"] {
            let id = editor.request(method, editor.here(1));
            let reply = editor.reply(id);
            assert!(reply["error"]["message"].as_str().is_some_and(|said| said.contains(cause)), "{reply}");
        }
        editor
    });
    for mut editor in editors {
        editor.end();
    }
}
