use super::*;

#[test]
fn the_csv_has_a_row_for_every_selected_site() {
    insta::assert_snapshot!(tranche("report -f in.yaml", &ENDED).output());
}

#[test]
fn the_page_draws_each_site_that_started() {
    let run = tranche("report -f in.yaml -o html", &ENDED);
    let (_, body) = run.output().split_once("<body>").unwrap();
    insta::assert_snapshot!(body.replace("><", ">\n<").replace("</td>\n", "</td>").replace("</th>\n", "</th>"));
}

#[test]
fn a_simulation_writes_the_same_page_and_says_that_it_is_one() {
    let article = |page: &str| page.split("article>").nth(1).unwrap().to_owned();
    let simulated = simulate(ROLLOUT, &format!("{SITES} -o html"));
    let recorded = article(tranche("report -f in.yaml -o html", &ENDED).output());
    assert_eq!(article(&simulated.stdout), recorded.replace("Change record", "Simulated rollout"));
    assert_eq!(simulated.code, Some(1));
}

#[test]
fn in_a_large_fleet_only_the_sites_that_went_wrong_are_drawn_apart() {
    let manifest = crate::selecting("{matchLabels: {a: b}}").replace("maxConcurrency: 1", "maxConcurrency: 25");
    let page = simulate(manifest, "--clusters 50 --never site-07,site-31 -o html").stdout;
    assert_eq!(page.matches("<path class=\"site\"").count(), 2);
    assert_eq!(page.matches("v1H").count(), 48);
    assert!(page.contains("<title>site-31: timed out at config</title>"));
}

#[test]
fn names_and_messages_stay_text_in_a_page_and_a_spreadsheet() {
    let page = tranche("report -f in.yaml -o html", WITH_CONTROL_CHARACTERS).output().to_owned();
    assert!(page.contains("&lt;script&gt;") && page.contains("<td>&lt;i&gt;ada&lt;/i&gt;</td><td>2026-01-01 00:05:00"));
    assert!(!page.contains("<script") && !page.contains("<i>") && !page.contains("://"));

    let csv = tranche("report -f in.yaml", WITH_CONTROL_CHARACTERS).output().to_owned();
    let row = csv::Reader::from_reader(csv.as_bytes()).into_records().next().unwrap().unwrap();
    assert_eq!([&row[2], &row[9]], ["'=1+1", r#"' @SUM(A1), "<b>"\n\u{1b}]0;x\u{7}"#]);
}
