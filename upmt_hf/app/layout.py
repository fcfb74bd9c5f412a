"""The parts of the page and where they stand."""

import gradio as gr

from upmt_hf import demo
from upmt_hf.app import limits, wording
from upmt_hf.options import DEFAULT_STRENGTH

# System fonts, so that opening the page tells no font service about the visitor.
THEME = gr.themes.Default(
    primary_hue="orange",
    neutral_hue="slate",
    radius_size="lg",
    font=[gr.themes.Font(name) for name in ("system-ui", "sans-serif")],
    font_mono=[gr.themes.Font(name) for name in ("ui-monospace", "monospace")],
).set(
    button_primary_background_fill="*primary_700",
    button_primary_background_fill_hover="*primary_800",
    button_primary_background_fill_dark="*primary_700",
    button_primary_background_fill_hover_dark="*primary_600",
    button_primary_border_color="*primary_700",
)
_TITLES = {path: title for title, path in demo.SONGS.items()}


class Page:
    """Builds the page inside a `gr.Blocks`. The controls are named as the fields of `Form`."""

    def __init__(self) -> None:
        gr.HTML(wording.HEADER, elem_id="header")
        with gr.Row():
            with gr.Column(min_width=300, elem_classes="card"):
                self._favorites()
            with gr.Column(min_width=300, elem_classes="card"):
                self._song()
        with gr.Row(equal_height=True):
            info = "Low stays near the original. High sounds more like the favorite."
            self.strength = gr.Slider(
                0, 1, DEFAULT_STRENGTH, step=0.05, label="Strength", info=info, elem_id="strength", min_width=300
            )
            self.go = gr.Button("Rewrite the melody", variant="primary", size="lg", elem_id="go", min_width=300)
        self.status = gr.HTML(elem_id="status")
        with gr.Accordion("More", open=False):
            self._more()
        with gr.Column(visible=False, elem_id="results") as self.results:
            self._results()
        with gr.Accordion("Save or load a profile", open=False):
            self._profile()
        gr.HTML(wording.FOOTER)

    def _favorites(self) -> None:
        gr.HTML("<h2>1. A song you love</h2>")
        label = f"Up to {limits.FAVORITES} MIDI files"
        self.favorites = gr.File(label=label, file_count="multiple", elem_id="favorites", elem_classes="drop")
        self.favorite_examples = gr.Dropdown(
            list(demo.SONGS), value=[_TITLES[demo.FAVORITE]], multiselect=True, label="Or pick examples"
        )
        self.favorite_tracks = [_part_menu() for _ in range(limits.FAVORITES)]
        self.favorites_about = gr.HTML(elem_id="favorites-about")
        with gr.Row():
            self.hear_favorite_melody = gr.Button("Hear its melody", size="md", min_width=120)
            self.hear_hooks = gr.Button("Hear its hooks", size="md", min_width=120)
        self.favorites_player = _player("The melody alone", "favorites-player", autoplay=True, visible=False)

    def _song(self) -> None:
        gr.HTML("<h2>2. The song to rewrite</h2>")
        self.song = gr.File(label="One MIDI file", elem_id="song", elem_classes="drop")
        self.song_example = gr.Dropdown(list(demo.SONGS), value=_TITLES[demo.SONG], label="Or pick an example")
        self.track = _part_menu()
        self.song_about = gr.HTML(elem_id="song-about")
        self.hear_song_melody = gr.Button("Hear its melody", size="md")
        self.song_player = _player("The melody alone", "song-player", autoplay=True, visible=False)

    def _more(self) -> None:
        with gr.Row():
            self.events = gr.CheckboxGroup(
                [("Pitch", "pitch"), ("Note lengths", "duration"), ("Timing", "position")],
                value=["pitch"],
                label="What to transfer",
                info="With all three, hooks arrive in their own rhythm.",
                min_width=300,
                scale=4,
            )
            self.method = gr.Radio(
                [("Default", "default"), ("As in the paper", "paper")],
                value="default",
                label="Method",
                info="The paper's is slower and ignores the harmony.",
                min_width=260,
                scale=3,
            )
            self.key = gr.Radio(
                [("The song's", "song"), ("The favorite's", "favorite")],
                value="song",
                label="Key",
                info="The whole song moves to this key.",
                min_width=260,
                scale=3,
            )
        with gr.Row():
            self.hook = _text("Bars of the favorite to quote", "Its hooks, or like 9-12", min_width=260)
            self.bars = _text("Bars of the song to rewrite", "All, or like 1-8,17-24", min_width=260)
            self.range = _text("Singer's range", "The original's, or like C4-E5", min_width=260)
        with gr.Row():
            self.transpose = gr.Slider(-12, 12, 0, step=1, label="Transpose", info="In semitones.", min_width=260)
            self.takes = gr.Slider(1, limits.TAKES, 3, step=1, label="Takes", info="How many versions.", min_width=220)
            self.seed = gr.Number(0, precision=0, label="Seed", info="Another gives other takes.")
            self.instant = gr.Checkbox(label="Instant", info="Skip the fine-tuning.")

    def _results(self) -> None:
        gr.HTML("<h2>3. The result</h2>")
        self.take = gr.Radio(list(range(1, limits.TAKES + 1)), value=1, label="Take", container=False, elem_id="take")
        self.result_player = _player("Result", "result-player", autoplay=True)
        with gr.Row():
            self.midi = gr.DownloadButton("Download MIDI", size="md", min_width=140)
            self.wav = gr.DownloadButton("Download audio", size="md", min_width=140)
            self.keep_take = gr.Button("Use as the song to rewrite", size="md")
        with gr.Row():
            self.original_player = _player("Original", "original-player")
            self.favorite_player = _player("Favorite", "favorite-player")
        self.notices = gr.HTML()
        self.scores = gr.HTML(elem_id="scores")
        self.roll = gr.Image(label="Piano rolls", show_label=False, interactive=False, buttons=[], elem_id="roll")
        with gr.Accordion("Where the favorite is quoted", open=False):
            self.quotes = gr.HTML()
        with gr.Accordion("The paper's metrics", open=False):
            self.metrics = gr.HTML()

    def _profile(self) -> None:
        gr.Markdown(wording.PROFILE)
        with gr.Row():
            with gr.Column(min_width=280):
                self.save_profile = gr.Button("Save my profile", size="md")
                self.saved_profile = gr.File(label="Your profile", interactive=False, visible=False, elem_id="saved")
                self.profile = gr.File(label="Load a profile's zip file", elem_id="profile", elem_classes="drop")
            with gr.Column(min_width=280):
                self.repo_id = _text("On the Hugging Face Hub", "user/name")
                self.token = gr.Textbox("", type="password", label="Your token", info=wording.TOKEN, max_length=200)
                self.public = gr.Checkbox(label="Push it as public")
                with gr.Row():
                    self.load_from_hub = gr.Button("Load from the Hub", size="md", min_width=120)
                    self.push_to_hub = gr.Button("Push to the Hub", size="md", min_width=120)
                self.hub_note = gr.HTML()


def _part_menu() -> gr.Dropdown:
    # Every number is valid until a song narrows them, so that the API can name a part in its first call.
    return gr.Dropdown(list(range(limits.PARTS + 1)), value=0, label="Melody part", filterable=False, visible=False)


def _text(label: str, placeholder: str, min_width: int = 160) -> gr.Textbox:
    return gr.Textbox("", label=label, placeholder=placeholder, max_lines=1, max_length=200, min_width=min_width)


def _player(label: str, elem_id: str, *, autoplay: bool = False, visible: bool = True) -> gr.Audio:
    return gr.Audio(
        label=label, elem_id=elem_id, autoplay=autoplay, visible=visible, interactive=False, buttons=[], min_width=300
    )
