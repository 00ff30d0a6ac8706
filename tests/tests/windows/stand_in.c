/* Stands in for the Windows programs that cannot be had here, by the name that it is run under.
 *
 * As cl.exe it is a preprocessor that knows `#include "name"` alone. Only a source whose first line
 * is `// plain` is passed on, since CUDA's headers need Microsoft's. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void preprocess(const char *path, FILE *file) {
    char line[4096], name[4096];
    printf("#line 1 \"%s\"\n", path);
    while (fgets(line, sizeof line, file)) {
        FILE *header = sscanf(line, "#include \"%[^\"]\"", name) == 1 ? fopen(name, "r") : NULL;
        if (header) preprocess(name, header);
        else fputs(line, stdout);
    }
}

/* Splits the response file at `path` into `words`, after the program's name. */
static int read_words(const char *path, char **words) {
    static char text[1 << 16];
    FILE *file = fopen(path, "r");
    int count = 1, is_quoted = 0, c;
    for (char *start = text, *end = text; (c = fgetc(file)) != EOF || end > start;) {
        if (c == '"') is_quoted = !is_quoted;
        else if (c > ' ' || is_quoted) *end++ = c;
        else if (end > start) words[count++] = start, start = ++end;
    }
    return count;
}

static int cl(int count, char **words) {
    static char *expanded[1024];
    if (count == 2 && words[1][0] == '@') return cl(read_words(words[1] + 1, expanded), expanded);
    if (count == 1) {
        fputs("Microsoft (R) C/C++ Optimizing Compiler Version 19.44.35207 for x64\n", stderr);
        return getenv("CL") ? 2 : 0;
    }
    /* This is how nvcc asks what the compiler is. */
    if (count == 3 && !strcmp(words[1], "-E")) {
        puts("\n__NV_CPLUSPLUS 199711L\n__NV_X86_64__\n__NV_MSC_VER 1944\n"
             "__NV_MSVC_LANG 201703L\n__NV_MSC_FULL_VER 194435207");
        return 0;
    }
    for (int i = 1; i < count; i++)
        if (!strncmp(words[i], "-Fo", 3)) return fputs("object", fopen(words[i] + 3, "w")) < 0;
    char line[4096] = "";
    FILE *source = fopen(words[count - 1], "r");
    if (!source) return 2;
    if (fgets(line, sizeof line, source) && !strcmp(line, "// plain\n")) preprocess(words[count - 1], source);
    else puts("int nothing;");
    return 0;
}

static int cargo(char **words) {
    char manifest[4096];
    if (!strcmp(words[1], "--version")) puts("cargo 1.95.0");
    if (!strcmp(words[1], "locate-project")) puts(_fullpath(manifest, "Cargo.toml", sizeof manifest));
    if (!strcmp(words[1], "tree")) puts("0;;stranger v1.0.0");
    if (!strcmp(words[1], "metadata"))
        puts("{\"packages\": [], \"workspace_members\": [], \"target_directory\": \"target\"}");
    return 0;
}

int main(int count, char **words) {
    return strstr(words[0], "cargo.exe") ? cargo(words) : cl(count, words);
}
