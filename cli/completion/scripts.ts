/**
 * Each script asks the command for the candidates, so it keeps working after an upgrade. If there are no
 * candidates, the shell completes file names.
 */
export const SCRIPTS = {
  bash: (name: string): string => `_kubebundle() {
  local words word
  read -ra words <<< "\${COMP_LINE:0:COMP_POINT}"
  [[ \${COMP_LINE:COMP_POINT-1:1} == " " ]] && words+=("")
  COMPREPLY=()
  while IFS= read -r word; do
    COMPREPLY+=("\${word#*=}")
  done < <(${name} completion bash -- "\${words[@]:1}" 2>/dev/null)
}
complete -o default -F _kubebundle ${name}
`,
  zsh: (name: string): string => `#compdef ${name}
_kubebundle() {
  local -a candidates
  candidates=(\${(f)"$(${name} completion zsh -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#candidates )); then compadd -a candidates; else _files; fi
}
if [[ $funcstack[1] == _${name} ]]; then _kubebundle; else compdef _kubebundle ${name}; fi
`,
  fish: (name: string): string => `function __kubebundle
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -g __kubebundle_candidates (${name} completion fish -- $words[2..] "$current" 2>/dev/null)
    set -q __kubebundle_candidates[1]
end
complete -c ${name} -f -n __kubebundle -a '$__kubebundle_candidates'
`,
};

export type Shell = keyof typeof SCRIPTS;
